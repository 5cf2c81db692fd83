"""Run a drawing function for one setting of the controls, and keep what it drew."""

import inspect
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from cogbayes.widgets.controls import Control
from cogbayes.widgets.svg import SvgWriter

_PANEL_SIZE, _SINGLE_SIZE = (3.9, 3.0), (5.6, 3.2)
_NO_LAYOUT: dict[Any, Any] = {"figure.autolayout": False, "figure.constrained_layout.use": False}


@dataclass(frozen=True)
class Frame:
    """The panels, as SVG, and the readout for one setting of the controls."""

    panels: list[str]
    readout: str


class Painter:
    """Call a drawing function with fresh axes and the values of the controls."""

    def __init__(self, draw: Callable[..., Any], controls: Mapping[str, Control]) -> None:
        signature = inspect.signature(draw)
        try:
            signature.bind_partial(**controls)
        except TypeError as error:
            raise TypeError(f"The controls do not fit draw{signature}: {error}.") from None
        self._axes_names = [
            name
            for name, each in signature.parameters.items()
            if name not in controls
            and each.default is each.empty
            and each.kind is each.POSITIONAL_OR_KEYWORD
        ]
        self._draw, self._controls = draw, controls
        self._boxes: dict[int, Any] = {}
        self._writer = SvgWriter()
        self.start = tuple(control.start for control in controls.values())

    def frame(self, position: Sequence[int]) -> Frame:
        """Draw the frame at the given index of each control."""
        figures, readout = self._figures(position)
        return Frame([self._writer.write(figure) for figure in figures], readout)

    def pictures(self) -> list[bytes]:
        """Draw the starting frame as PNG images."""
        buffers = {figure: io.BytesIO() for figure in self._figures(self.start)[0]}
        for figure, buffer in buffers.items():
            figure.savefig(buffer, format="png", dpi=110)
        return [buffer.getvalue() for buffer in buffers.values()]

    def _figures(self, position: Sequence[int]) -> tuple[list[Figure], str]:
        pairs = zip(self._controls.items(), position, strict=True)
        values = {name: control.values[index] for (name, control), index in pairs}
        try:
            figures, readout = (self._on_axes if self._axes_names else self._on_pyplot)(values)
        except Exception as error:
            error.add_note(f"This happened while drawing {values}.")
            raise
        if not isinstance(readout, str | None):
            raise TypeError(f"draw must return a line of text, not a {type(readout).__name__}.")
        return figures, readout or ""

    def _on_axes(self, values: dict[str, Any]) -> tuple[list[Figure], Any]:
        size = _PANEL_SIZE if len(self._axes_names) > 1 else _SINGLE_SIZE
        figures = [Figure(size, layout="constrained") for _ in self._axes_names]
        axes = [figure.add_subplot() for figure in figures]
        readout = self._draw(**dict(zip(self._axes_names, axes, strict=True)), **values)
        for i, figure in enumerate(figures):
            if len(figure.axes) > 1:  # a colour bar or a twin axis needs the layout engine
                continue
            # The layout is worked out once. That halves the time, and holds the axes still.
            if i not in self._boxes:
                figure.draw_without_rendering()
                self._boxes[i] = axes[i].get_position()
            with matplotlib.rc_context(_NO_LAYOUT):
                figure.set_layout_engine(None)
            axes[i].set_position(self._boxes[i])
        return figures, readout

    def _on_pyplot(self, values: dict[str, Any]) -> tuple[list[Figure], Any]:
        from matplotlib import pyplot

        others = set(pyplot.get_fignums())
        try:
            with pyplot.ioff():
                pyplot.figure()  # so that a bare pyplot.plot cannot land on another figure
                readout = self._draw(**values)
        finally:
            figures = [pyplot.figure(n) for n in pyplot.get_fignums() if n not in others]
            for figure in figures:
                pyplot.close(figure)
        if not (drawn := [figure for figure in figures if figure.axes]):
            raise ValueError("draw made no figure. Give it an axes argument: draw(ax, ...).")
        return drawn, readout
