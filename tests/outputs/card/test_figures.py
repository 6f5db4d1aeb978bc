from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.figures.drawing import Lettering, house_style, new_figure, place_labels, settle
from gamerec_platform.outputs.card.figures.writing import FIGURES
from tests.simulated import NEW, OLD, simulate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    sources = simulate(folder, titles=20, sessions=231, samples=63_000, seconds=8, dimensions=8)
    build_catalog(folder / "catalog.duckdb", sources, MotionSettings())
    with open_catalog(folder / "catalog.duckdb") as db:
        yield CardData(db, NEW, OLD, None)


def drawn_labels(figure, monkeypatch):
    """Each text that is really drawn, with its box. A slanted one counts by the corner at which it ends."""
    labels = []

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            box = text.get_window_extent(renderer)
            labels.append((text.get_text(), Bbox([box.max - 12, box.max]) if text.get_rotation() % 90 else box))

    monkeypatch.setattr(Text, "draw", record)
    figure.draw_without_rendering()
    return labels


def collisions(labels):
    return [(a, b) for (a, one), (b, other) in combinations(labels, 2) if one.padded(-1).overlaps(other.padded(-1))]


@pytest.mark.parametrize("name", FIGURES)
def test_with_twenty_titles_no_label_overlaps_another_or_leaves_the_page(card, name, monkeypatch):
    lettering = Lettering(card, ())
    with house_style(lettering.families):
        figure = FIGURES[name](card, lettering).figure
        settle(figure)
        labels = drawn_labels(figure, monkeypatch)
    assert len(labels) > 5
    assert collisions(labels) == []
    assert [text for text, box in labels if figure.bbox.padded(1).count_contains(box.corners()) < 4] == []


def test_the_frame_map_is_hollow_for_the_earlier_release(card):
    drawing = FIGURES["frame_map"](card, Lettering(card, ()))
    points = drawing.tables["frame_map"]
    earlier = set(map(tuple, np.column_stack([points["map_x"], points["map_y"]])[points["in_against"].to_numpy()]))
    drawn = drawing.figure.axes[0].collections
    assert len(drawn) == 2 * 20
    for scatter in drawn:
        is_hollow = not len(scatter.get_facecolor())
        assert all((tuple(place) in earlier) == is_hollow for place in scatter.get_offsets().tolist())


def test_no_stem_of_the_audit_lies_on_another_and_the_routes_have_a_key(card):
    drawing = FIGURES["audit"](card, Lettering(card, ()))
    lags = drawing.tables["audit_lags"].drop_null()
    assert len(lags.group_by(["stream", "lag_frames"]).aggregate([])) < len(lags)
    for axes in drawing.figure.axes[1:]:
        places = [stem[0, 0] for stems in axes.collections for stem in stems.get_segments()]
        assert len(set(places)) == len(places) > 0
    (key,) = FIGURES["routes"](card, Lettering(card, ())).figure.legends
    assert "start" in [text.get_text() for text in key.get_texts()]


def test_labels_of_one_spot_spread_out(monkeypatch):
    figure = new_figure(4, 4)
    axes = figure.subplots()
    axes.set_axis_off()
    settle(figure)
    place_labels(axes, [f"label {index}" for index in range(20)], [(0.02, 0.98)] * 20, beside=True)
    labels = drawn_labels(figure, monkeypatch)
    assert (len(labels), collisions(labels)) == (20, [])


def test_a_font_from_the_settings_replaces_a_stand_in(card):
    name, font = "\u23b0", Path(matplotlib.get_data_path()) / "fonts/ttf/STIXSizOneSymReg.ttf"
    assert Lettering(card, ()).name(name) == "[name 1]"
    assert Lettering(card, [str(font)]).name(name) == name
    with pytest.raises(UsageError, match=r"card\.fonts"):
        Lettering(card, [__file__])
