"""Figures with controls, which work in Jupyter and on a static web page."""

from cogbayes.widgets.controls import Choice, Slider
from cogbayes.widgets.explorer import explore

__all__ = ["Choice", "Slider", "explore"]
