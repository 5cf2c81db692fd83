import base64
import gzip
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt

from cogbayes.widgets import Choice, Slider, explore
from cogbayes.widgets.frames import Painter


def line(ax, slope, colour="red"):
    ax.plot([0, 1], [0, slope], color=colour)
    ax.set(ylim=(0, 5), xlabel="0.125 <b>")
    return f"<i>{slope}</i> in {colour}"


@pytest.fixture
def static(monkeypatch):
    monkeypatch.setenv("COGBAYES_STATIC", "1")


def unpack(explorer):
    payload = re.search(r'data-frames="([^"]+)"', explorer.html)[1]
    data = json.loads(gzip.decompress(base64.b64decode(payload)))
    return [
        (["".join(data["pieces"][i] for i in panel) for panel in frame["panels"]], frame["readout"])
        for frame in data["frames"]
    ]


def test_live_controls_redraw_and_escape_the_readout():
    slider, menu, view = explore(
        line, slope=Slider(1, 3, value=2, label="Slope"), colour=Choice(["red", "blue"])
    ).children
    before = view.value
    assert (slider.description, menu.description) == ("Slope", "colour")
    assert "&lt;i&gt;2&lt;/i&gt; in red" in before
    slider.index, menu.index = 2, 1
    assert "3&lt;/i&gt; in blue" in view.value
    assert view.value.split("<p")[0] != before.split("<p")[0]


def test_a_live_failure_replaces_the_figure():
    slider, view = explore(lambda ax, x: f"{1 / x}", x=Slider(0, 1, value=1)).children
    slider.index = 0
    assert "ZeroDivisionError" in view.value
    assert "<img" not in view.value


def test_static_frames_cover_the_grid_in_order(static):
    explorer = explore(line, slope=Slider(1, 3), colour=Choice({"warm": "red", "cold": "blue"}))
    frames = unpack(explorer)
    expected = [f"<i>{slope}</i> in {colour}" for slope in (1, 2, 3) for colour in ("red", "blue")]
    assert [readout for _, readout in frames] == expected
    assert len({panels[0] for panels, _ in frames}) == 6
    assert "0.125 <b>" in ElementTree.fromstring(frames[-1][0][0]).itertext()
    assert base64.b64decode(explorer._repr_mimebundle_()["image/png"]).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "change",
    [
        lambda ax: ax.set_ylim(0, 50),
        lambda ax: ax.set_xlabel("other"),
        lambda ax: ax.set_xticks([0, 1], ["no", "yes"]),
        lambda ax: ax.set_yscale("symlog"),
        lambda ax: ax.grid(),
        lambda ax: ax.tick_params(colors="red"),
        lambda ax: ax.get_xticklabels()[1].set_color("red"),
        lambda ax: ax.set_axis_off(),
    ],
)
def test_a_reused_axis_is_never_stale(change):
    def draw(ax, changed):
        line(ax, 1)
        if changed:
            change(ax)

    def painter():
        result = Painter(draw, {"changed": Choice([False, True])})
        result.pictures()  # fixes the layout without filling the cache
        return result

    used = painter()
    plain, changed = used.frame([0]), used.frame([1])
    assert changed == painter().frame([1]) != plain
    assert used.frame([0]) == plain


def test_a_function_may_make_its_own_figure(static):
    def draw(slope):
        _, (left, right) = plt.subplots(1, 2)
        right.set_title(f"title {slope}")
        return line(left, slope)

    other = plt.figure()
    frames = unpack(explore(draw, slope=Slider(1, 2)))
    assert [len(panels) for panels, _ in frames] == [1, 1]
    assert "title 2" in frames[1][0][0]
    assert plt.get_fignums() == [other.number]
    plt.close(other)


def test_an_oversized_grid_is_refused_before_drawing():
    with pytest.raises(
        ValueError, match=r"10,201 settings \(101 for a × 101 for b\).*larger steps"
    ):
        explore(lambda ax, a, b: 1 / 0, a=Slider(0, 100), b=Slider(0, 1, 0.01))


def test_heavy_frames_are_refused(static):
    def cloud(ax, seed):
        ax.plot(*np.random.default_rng(seed).normal(size=(2, 30_000)))

    with pytest.raises(ValueError, match="Plot fewer points"):
        explore(cloud, seed=Slider(1, 12))


@given(st.integers(-50, 50), st.integers(1, 40), st.integers(1, 9))
def test_slider_positions_are_round_and_reach_the_end(first, count, hundredths):
    values = [(first + i * hundredths) / 100 for i in range(count + 1)]
    assert Slider(values[0], values[-1], hundredths / 100).values == values


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: Slider(1, 0), "start below stop"),
        (lambda: Slider(0, 1, 1e-9), "larger step"),
        (lambda: Slider(0, 1, 0.5, value=0.3), "not among 0, 0.5, 1"),
        (lambda: Choice([]), "one value or more"),
        (lambda: explore(line), "needs a control"),
        (lambda: explore(line, slope=(0, 1)), "Slider or a Choice"),
        (lambda: explore(line, slop=Slider(0, 1)), "slop"),
        (lambda: explore(lambda ax, x: ax, x=Slider(0, 1)), "line of text"),
        (lambda: explore(lambda x: "", x=Slider(0, 1)), "no figure"),
    ],
)
def test_mistakes_are_explained(call, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        call()
