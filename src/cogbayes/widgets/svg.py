"""Write figures as compact SVG, redrawing only what moves."""

import io
import re
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Text stays text, and equal shapes get equal ids, so that frames can share their parts.
_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "cogbayes"}


class SvgWriter:
    """Write similar figures one after another.

    Ticks and their labels take most of matplotlib's time and seldom change, so the SVG
    of each axis is kept, and pasted in whenever an identical axis comes up again.
    """

    def __init__(self) -> None:
        self._drawn: dict[str, str] = {}

    def write(self, figure: Figure) -> str:
        """Return the SVG. The figure must not be drawn again afterwards."""
        in_place = figure.get_layout_engine() is None
        rulers = [r for ax in figure.axes if in_place for r in (ax.xaxis, ax.yaxis)]
        keys = [_describe(ruler) for ruler in rulers]
        for i, (ruler, key) in enumerate(zip(rulers, keys, strict=True)):
            _fence(ruler, f"fence{i}", skip=key in self._drawn)

        buffer = io.StringIO()
        with matplotlib.rc_context(_SETTINGS):
            figure.savefig(buffer, format="svg")
        svg = buffer.getvalue()
        for i, key in enumerate(keys):
            if len(parts := svg.split(f'<g id="fence{i}"/>')) == 3:  # unless the axis is off
                svg = parts[0] + self._drawn.setdefault(key, parts[1]) + parts[2]
        return _compact(svg)


def _describe(ruler: Axis) -> str:
    """List everything that decides how an axis looks."""
    texts = [ruler.label]
    if "majorTicks" in vars(ruler):  # ticks are made lazily, so these may have been styled
        texts += [tick.label1 for tick in ruler.majorTicks]
    looks = [
        (text.get_color(), text.get_rotation(), hash(text.get_fontproperties())) for text in texts
    ]
    ticks = [
        (list(places), ticker.formatter and ticker.formatter.format_ticks(list(places)))
        for ticker, places in [
            (ruler.major, ruler.get_majorticklocs()),
            (ruler.minor, ruler.get_minorticklocs()),
        ]
    ]
    ax = ruler.axes
    frame = (ax.bbox.bounds, ax.get_aspect(), list(ruler.get_view_interval()), ruler.get_scale())
    styles = (ruler.get_visible(), ruler.get_tick_params(), ruler.get_tick_params(which="minor"))
    return repr((type(ruler), ruler.get_label_text(), frame, ticks, looks, styles))


def _fence(ruler: Axis, name: str, skip: bool) -> None:
    """Make the axis write an empty group before and after itself."""
    draw = ruler.draw

    def fenced(renderer: Any) -> None:
        for before in (True, False):
            renderer.open_group(name, gid=name)
            renderer.close_group(name)
            if before and not skip:
                draw(renderer)

    vars(ruler)["draw"] = fenced


def _compact(svg: str) -> str:
    """Drop whatever differs between equal drawings, and digits too fine to see."""
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r' (?:d|x|y)="[^"<>]*"(?=[^<>]*>)', _round_coordinates, svg)
    return re.sub(r">\s*\n\s*<", "><", svg)


def _round_coordinates(attribute: re.Match[str]) -> str:
    rounded = re.sub(r"\d+\.\d\d+", lambda number: f"{float(number[0]):.1f}", attribute[0])
    return " " + " ".join(rounded.split())
