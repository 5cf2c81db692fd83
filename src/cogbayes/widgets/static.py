"""Controls for a page without a kernel: every frame is drawn ahead of time."""

import base64
import gzip
import hashlib
import itertools
import json
import re
from collections.abc import Mapping
from html import escape
from importlib import resources
from typing import Any

from cogbayes.widgets.controls import Control, Slider
from cogbayes.widgets.frames import Painter

_MAX_BYTES = 1_000_000


class StaticExplorer:
    """Self-contained HTML, with a PNG of the starting frame for print and for no-script readers."""

    def __init__(self, painter: Painter, controls: Mapping[str, Control], alt: str) -> None:
        readout = painter.frame(painter.start).readout  # drawn first, to set the layout
        payload = _pack(painter, controls)
        if len(payload) > _MAX_BYTES:
            raise ValueError(
                f"The frames weigh {len(payload) / 1e6:.1f} MB, and the limit is "
                f"{_MAX_BYTES / 1e6:g} MB. Plot fewer points, or use larger steps."
            )
        self._alt = alt
        self._pictures = [base64.b64encode(each).decode() for each in painter.pictures()]
        key = hashlib.sha256((payload + alt).encode()).hexdigest()[:8]
        inputs = "".join(
            _input(f"explorer-{key}-{i}", control.label or name, control)
            for i, (name, control) in enumerate(controls.items())
        )
        images = "".join(
            f'<div><img alt="" src="data:image/png;base64,{each}"></div>' for each in self._pictures
        )
        assets = resources.files(__package__)
        self.html = (
            f'<div class="explorer tex2jax_ignore" data-frames="{payload}">'
            f"<style>{(assets / 'static.css').read_text('utf-8')}</style>"
            f'<form autocomplete="off"><fieldset disabled>{inputs}</fieldset></form>'
            f'<div class="explorer-panels" role="img" aria-label="{escape(alt)}">{images}</div>'
            f'<p class="explorer-readout" role="status">{escape(readout)}</p>'
            "<noscript>The controls need JavaScript.</noscript>"
            f"<script>{(assets / 'static.js').read_text('utf-8')}</script></div>"
        )

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        return {"text/html": self.html, "image/png": self._pictures[0], "text/plain": self._alt}


def _pack(painter: Painter, controls: Mapping[str, Control]) -> str:
    """Store each distinct piece of SVG once, and each frame as lists of piece numbers."""
    pieces: dict[str, int] = {}
    frames = []
    for position in itertools.product(*(range(len(each.values)) for each in controls.values())):
        frame = painter.frame(position)
        panels = [
            [pieces.setdefault(piece, len(pieces)) for piece in re.split(r"(?=<g[ >])", svg)]
            for svg in frame.panels
        ]
        frames.append({"panels": panels, "readout": frame.readout})
    texts = [control.texts for control in controls.values()]
    document = json.dumps({"pieces": list(pieces), "frames": frames, "texts": texts})
    return base64.b64encode(gzip.compress(document.encode(), mtime=0)).decode()


def _input(key: str, label: str, control: Control) -> str:
    shown = escape(control.texts[control.start])
    if isinstance(control, Slider):
        field = (
            f'<input id="{key}" type="range" min="0" max="{len(control.values) - 1}" '
            f'value="{control.start}"><span aria-hidden="true">{shown}</span>'
        )
    else:
        options = "".join(
            f'<option value="{i}"{" selected" * (i == control.start)}>{escape(text)}</option>'
            for i, text in enumerate(control.texts)
        )
        field = f'<select id="{key}">{options}</select>'
    return f'<div class="explorer-control"><label for="{key}">{escape(label)}</label>{field}</div>'
