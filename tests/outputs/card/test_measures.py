"""What the card says of proof, of the controls, of the other streams and of the rest of the telemetry."""

import json

import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.settings import CardSettings, MotionSettings, Settings
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.figures.writing import FIGURES, Figures
from gamerec_platform.outputs.card.metadata import write_croissant
from gamerec_platform.outputs.card.of_clips import with_proof
from gamerec_platform.outputs.card.readme import render_readme
from gamerec_platform.outputs.card.templating import load_template
from tests.catalog.scripted import Script
from tests.outputs.card.reading import PARSER, table_rows


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("measures"), Script()
    script.add("releases", release=["all", "proved", "older"])

    def session(name, releases, lag=None, gains=(None, None), verdicts=(), **facts):
        is_proved = np.arange(100) < 10 * facts["proved_s"] if "proved_s" in facts else None
        columns = {"keys": [[]] * 100, "is_proved": is_proved}
        script.session(name, 100, columns, ["all", *releases], input_lag_frames=lag, **facts)
        script.add("look_gains", [{"session_id": name, "deg_per_count_x": gains[0], "deg_per_count_y": gains[1]}])
        names = ("session_id", "stream", "status", "lag_frames", "measured_share")
        script.add("stream_verdicts", [dict(zip(names, (name, *row), strict=True)) for row in verdicts])

    sound = [("video", "aligned", 0, 1.0), ("audio", "aligned", 0, 0.5), ("posthud", "unmeasured", None, 0.0)]
    session("whole", ["proved"], -1, (0.1, 0.1), sound, proved_s=10 - 1e-12, has_audio=True)
    late = [("audio", "misaligned", 3, 0.3), ("normals", "aligned", 0, 0.1), ("mosaic", "aligned", 1, 0.2)]
    session("inverted", [], -1, (0.25, -0.1), late, proved_s=6.0, has_audio=True, has_normals=True)
    session("repaired", [], 0, (0.2, None), proved_s=9.0, input_shift_frames=6, repaired=True)
    session("older", ["older"], title="Tundra", has_audio=True)
    session("withheld", [], -9, verdicts=late, sync_status="withheld", proved_s=0.0, has_audio=True)
    script.add("files", session_id=["whole", "older"], path="video/PostHUD.mp4", stream="rendition")
    script.parts["telemetry_quest"].append(
        pa.table({"session_id": ["whole"] * 2, "frame": [0, 1], "quest": ["Psst"] * 2})
    )
    build_catalog(folder / "catalog.duckdb", script.sources(folder), MotionSettings())
    with open_catalog(folder / "catalog.duckdb") as db:
        yield db


def render(db, release, **own):
    card, figures = CardData(db, release, None, None), Figures({}, missing=dict.fromkeys(FIGURES, "not drawn"))
    return render_readme(load_template(None, card), card, Settings(card=CardSettings(**own)), figures)


@pytest.fixture(scope="module")
def readme(db):
    return render(db, "all")


def test_the_headline_is_the_proved_length_with_the_rest_beside_it(db, readme):
    rest = "beside 5.0 s that is not proved and 10.0 s that was not tested frame by frame"
    assert f"\n25.0 s of proved gameplay, {rest}. It comes from 2 titles, in 4 sessions." in readme
    assert ["2", "Tundra", "1", "10.0 s", "–", "10.0 s"] in [row[:6] for row in table_rows(readme)]
    assert "\n10.0 s of proved gameplay. It comes" in render(db, "proved")
    older = render(db, "older")
    assert "\n10.0 s of gameplay, none of it tested frame by frame." in older
    assert ["Proved, frame by frame", "–"] in table_rows(older)


def test_a_published_clip_knows_its_unproved_seconds_under_a_label_too(db, tmp_path):
    anonymizer = Anonymizer.load(tmp_path / "key.json", db, {})
    spans = [("inverted", 10, 30), ("inverted", 50, 70), ("inverted", 70, 90), ("whole", 70, 90), ("older", 0, 20)]
    clips = [
        {
            "key": str(key),
            "session_id": anonymizer.session(name),
            "first_frame": first,
            "end_frame": end,
            "unproved_s": 0,
        }
        for key, (name, first, end) in enumerate(spans)
    ]
    found = with_proof(CardData(db, "all", None, anonymizer), pa.Table.from_pylist(clips))
    assert found["unproved_s"].to_pylist() == [0, 1, 2, 0, None]


def test_sensitivity_and_latency_are_of_the_sessions_that_show_them(readme):
    rows = table_rows(readme)
    assert ["Quarry", "3", "0.2 (0.1 to 0.25)", "-0.1 (-0.1 to 0.1), in 2 of 3", "100, in 2 of 3"] in rows
    assert ["Tundra", "1", "–", "–", "–"] in rows


def test_the_other_streams_have_their_verdicts_and_change_no_sessions(db, readme):
    rows = table_rows(readme)
    assert ["Audio", "1", "1", "0", "1", "0 to 3", "40%"] in rows
    assert ["Normals", "1", "0", "0", "0", "0", "10%"] in rows
    assert ["Picture with a HUD", "0", "0", "1", "1", "–", "0%"] in rows
    assert ["Mosaic", "1", "0", "0", "0", "1", "20%"] in rows
    assert ["certified", "3", "30.0 s"] in rows
    assert "**Misaligned streams.** Audio in 1 session. Exports leave" in readme
    assert "**Taken on trust.** Audio in 1 session; Picture with a HUD in 1 session." in readme
    assert "on trust" not in render(db, "proved")


def test_telemetry_is_counted_and_never_quoted(db, readme):
    assert ["Quarry", "–", "2 (1)", "–", "–", "–"] in table_rows(readme)
    assert "Psst" not in readme
    assert "No session has records of inventory" in render(db, "older")


def test_collection_consent_and_uses_stay_text_or_are_called_unstated(db, readme, tmp_path):
    assert readme.count("The publisher has not stated") == 3
    own = {"collection": "<script>a</script>\n\n---\n# {{ 7 }}", "consent": " ", "intended_uses": "*Research*"}
    html = PARSER.render(render(db, "all", **own))
    assert "<p>&lt;script&gt;a&lt;/script&gt;</p>\n<p>--- # {{ 7 }}</p>" in html and "<p>*Research*</p>" in html
    assert html.count("The publisher has not stated") == html.count("whether the players consented") == 1
    write_croissant(CardData(db, "all", None, None), CardSettings(**own), [], tmp_path / "croissant.json")
    record = json.loads((tmp_path / "croissant.json").read_text("utf-8"))
    assert (record["rai:dataCollection"], record["rai:dataUseCases"]) == (own["collection"], "*Research*")
    assert record["description"].startswith("4 sessions: 25.0 s of proved gameplay, beside")
