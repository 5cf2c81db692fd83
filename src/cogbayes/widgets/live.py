"""Controls backed by a running kernel."""

import base64
import functools
import html
import traceback
from collections.abc import Mapping

import ipywidgets

from cogbayes.widgets.controls import Control, Slider
from cogbayes.widgets.frames import Painter


def live_explorer(painter: Painter, controls: Mapping[str, Control], alt: str) -> ipywidgets.VBox:
    """Return the controls above a figure that is redrawn as they move."""

    @functools.lru_cache(maxsize=500)
    def render(position: tuple[int, ...]) -> str:
        frame = painter.frame(position)
        images = "".join(
            f'<img alt="{html.escape(alt)}" style="max-width: 100%" '
            f'src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}">'
            for svg in frame.panels
        )
        return f'<div>{images}</div><p role="status">{html.escape(frame.readout)}</p>'

    def update(_change: object) -> None:
        try:
            view.value = render(tuple(each.index for each in inputs))
        except Exception:  # otherwise it goes to a log, and the old figure stays up
            view.value = f"<pre>{html.escape(traceback.format_exc(limit=-3))}</pre>"

    view = ipywidgets.HTML(render(painter.start))
    inputs = [_input(control.label or name, control) for name, control in controls.items()]
    for each in inputs:
        each.observe(update, names="index")
    return ipywidgets.VBox([*inputs, view])


def _input(label: str, control: Control) -> ipywidgets.Widget:
    kind = ipywidgets.SelectionSlider if isinstance(control, Slider) else ipywidgets.Dropdown
    return kind(
        options=control.texts,
        index=control.start,
        description=label,
        style={"description_width": "initial"},
        layout={"width": "32em", "max_width": "95%"},
    )
