"""Releases with little in them get a card that says what is missing."""

import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.model.settings import MotionSettings, Settings
from gamerec_platform.outputs.card.folder import write_card
from tests.catalog.scripted import Script
from tests.outputs.card.reading import files_of
from tests.simulated import images_of


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp("odd"), Script()
    script.add("releases", release=["tiny", "nothing kept", "empty", "one title"])
    script.session("three frames", 3, None, ["tiny"], sync_status="unverified")
    script.add("samples", session_id="three frames", frame=[0, 1, 2], is_blank=False)
    script.session("broken", 0, None, ["nothing kept"], sync_status="unreadable", duration_s=None, fps=None)
    script.add("release_members", release="nothing kept", session_id=["on its way"])

    still = dict.fromkeys(("pos_x", "pos_y", "pos_z", "yaw_deg", "pitch_deg"), 0.0) | {"keys": [[]] * 40}
    script.session("still", 40, still, ["one title"], title="Tundra", pose_is_metric=False)
    script.session("hour", 10, None, ["one title"], title="Tundra", trainable=False, fps=30, duration_s=3600)
    script.add("game_events", session_id="hour", frame=[0, 1], kind="jump")
    script.add("samples", session_id="still", frame=[0], is_blank=False)
    script.add("embeddings", session_id="still", frame=[0], rgb_embedding=[[1.0]])
    script.add("terrain_prompts", terrain=["cave"], prompt="a cave", embedding=[[1.0]])
    script.add("coverage_maps", release=["one title"], against="empty", reason="too few samples")
    score = {"modality": "rgb", "samples": 1, "vendi_score": 1.0, "reason": "there is no other title"}
    script.add("title_contributions", release=["one title"], title="Tundra", **score)
    script.add("coop_pairs", session_id=["still"], partner_id="hour", offset_ms=0.0)
    sources = script.sources(folder)
    build_catalog(folder / "catalog.duckdb", sources, MotionSettings())

    def write(release, against=None):
        out = folder / release
        readme = write_card(folder / "catalog.duckdb", out, release, against, Settings(), images_of(sources), None)
        figures = {name.removeprefix("figures/").removesuffix(".png") for name in files_of(out) if ".png" in name}
        assert "None" not in readme.read_text("utf-8")
        return readme.read_text("utf-8"), figures

    return write


def test_three_frames_with_nothing_else(write):
    readme, figures = write("tiny")
    assert figures == {"hours_by_title", "audit"}
    assert "0.3 s of gameplay, none of it tested frame by frame. It comes from 1 title, in 1 session." in readme
    assert readme.count("Not computed: the sessions were not embedded.") == 3
    assert "Not computed: no pose, and too few tracked points." in readme
    assert "Not computed: no session has an input log." in readme
    assert "**Depth.** Absent from every title." in readme
    assert "Tundra" not in readme


def test_nothing_kept(write):
    readme, figures = write("nothing kept", "tiny")
    assert figures == {"audit"}
    assert "Not computed: the release has no kept session." in readme
    assert "| broken | Quarry | unreadable | – | depth is late |" in readme
    assert "Release nothing kept has 1 session still waiting for a step" in readme
    assert "| Titles | – | Quarry |" in readme


def test_no_members(write):
    readme, figures = write("empty")
    assert not figures
    assert "Not computed: no session of the release has been audited." in readme


def test_one_title_that_stands_still(write):
    readme, figures = write("one title", "empty")
    assert figures == {"hours_by_title", "camera_motion", "routes", "audit"}
    assert readme.count("Not computed: too few samples.") == 2
    assert "Not computed: no title has a ratio (there is no other title)." in readme
    assert "Not computed: no pair has a pose for both players" in readme
    assert "Fewer than 100 game events an hour in Tundra (2.0)." in readme
    assert "**Mixed frame rates.** 10, 30 fps." in readme
    assert "**Camera pose.** Present in part of Tundra (0.1%)." in readme
