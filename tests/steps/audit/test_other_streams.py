"""The sound, the normals and the other pictures, from recorded files to an export."""

import json
import shutil

import av
import numpy as np
import pytest

from gamerec_platform import ClipDataset
from tests.commands import gamerec, query
from tests.recorder3d import others
from tests.recorder3d.others import Planted
from tests.recorder3d.spec import Spec

pytestmark = pytest.mark.slow
SPEC = Spec("play", 7, "topdown", "town", 60, 30, 16, size=(192, 108))
LOST_S = (6.0, 6.4)
TWINS = {
    "sound": Planted(),
    "late": Planted(normals_lag=2, hud_lag=-2, mosaic_lag=3, audio_late_s=0.1),
    "odd": Planted(normals_signs=(1, -1, 1), is_hud_reversed=True, audio_gain=0),
    "tolerated": Planted(normals_lag=1, hud_lag=-1, audio_gain=12, audio_lost_s=LOST_S),
}
STREAMS = ("audio", "normals", "posthud")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    others.record(folder / "in", SPEC, TWINS)
    done = gamerec("run", folder / "in", "--home", folder / "home", "--no-embed", status=0)
    assert "late: warning: The mosaic is 3 frames" in done.out and "sound: " not in done.out
    return folder


def verdicts(folder, name):
    sql = f"""select stream, (status, lag_frames) from stream_verdicts
        where session_id = '{name}' and stream not in ('video', 'depth', 'pose', 'input')"""
    return dict(query(folder / "home", sql))


def said(folder, name, code):
    sql = f"select message from findings where session_id = '{name}' and code = '{code}'"
    return " ".join(message for (message,) in query(folder / "home", sql))


def test_sound_streams_are_aligned_and_say_how_much_was_measured(folder):
    assert verdicts(folder, "sound") == dict.fromkeys((*STREAMS, "mosaic"), ("aligned", 0))
    assert "the world's frame: red is +x, green is +y, blue is +z" in said(folder, "sound", "normals_axes")
    sql = "select measured_share from stream_verdicts where session_id = 'sound' and stream in ('normals', 'posthud')"
    assert all(0.2 < share <= 6.7 / SPEC.seconds for (share,) in query(folder / "home", sql))
    assert query(folder / "home", "from findings where session_id = 'sound' and severity = 'warning'") == []


def test_each_lag_is_named_and_changes_no_verdict(folder):
    lags = {"normals": 2, "posthud": -2, "mosaic": 3, "audio": 3}
    assert verdicts(folder, "late") == {stream: ("misaligned", lag) for stream, lag in lags.items()}
    assert "The picture with a HUD is 2 frames (67 ms) early" in said(folder, "late", "rendition_lag")
    assert len(query(folder / "home", "select distinct sync_status, proved_s from sessions")) == 1
    assert query(folder / "home", "select distinct sync_status from sessions") == [("certified",)]


def test_a_flipped_axis_another_recording_and_silence_are_named(folder):
    assert [verdicts(folder, "odd")[stream][0] for stream in STREAMS] == ["misaligned"] * 3
    assert said(folder, "odd", "normals_axes").endswith("To mend it, make green +y.")
    assert "at no lag" in said(folder, "odd", "rendition_lag") and said(folder, "odd", "audio_silent")
    assert said(folder, "tolerated", "audio_clipped") and "1 time" in said(folder, "tolerated", "audio_dropout")


@pytest.mark.parametrize("name", TWINS)
def test_an_export_holds_each_stream_on_time_or_not_at_all(folder, tmp_path, name):
    home = ("--home", folder / "home")
    gamerec("release", "cut", name, "--where", f"session_id = '{name}'", *home, status=0)
    flags = ("export", "--release", name, "--out", tmp_path, "--split", "1/0/0", "--whole-stretches", *home)
    if name in ("late", "odd"):
        assert "without a fault" in gamerec(*flags, "--streams", *STREAMS, status=2).err
        return
    gamerec(*flags, "--streams", *STREAMS, status=0)
    (session,) = json.loads((tmp_path / "manifest.json").read_text())["sessions"]
    assert session["normals_axes"] == "the world's frame: red is +x, green is +y, blue is +z"
    items = list(ClipDataset(tmp_path, rows=10, stride=10))
    for stream in STREAMS[1:]:
        with av.open(folder / f"in/sound/video/{stream}.mp4") as video:
            source = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], np.int16)
        offsets = [
            np.abs(source[item["first_frame"] :][:10] - item[stream][4].permute(1, 2, 0).numpy()).mean(axis=(1, 2, 3))
            for item in items
        ]
        assert np.mean(offsets, axis=0).argmin() == 4
    unheard = [item["first_frame"] + row for item in items for row in np.flatnonzero(~item["audio_mask"])]
    lost = range(*(round(seconds * SPEC.fps) for seconds in LOST_S)) if name == "tolerated" else ()
    assert set(unheard) <= set(lost) and len(unheard) >= len(lost) - 2


def test_an_export_of_several_sessions_says_which_streams_it_left_out(folder, tmp_path):
    flags = ("--out", tmp_path, "--with", "duplicates", "--split", "1/0/0", "--size", "64x36", "--whole-stretches")
    done = gamerec("export", *flags, "--streams", "audio", "--home", folder / "home", status=0)
    assert "No audio for 2 of 4 sessions" in done.out + done.err
    heard = {item["session_id"] for item in ClipDataset(tmp_path, rows=10, stride=200) if item["audio_mask"].any()}
    assert heard == {"sound", "tolerated"}


def test_a_brief_does_not_count_a_faulty_stream(folder, tmp_path):
    shutil.copytree(folder / "in/late", tmp_path / "in/late")
    (tmp_path / "brief.toml").write_text('streams = ["audio"]')
    page = tmp_path / "report.html"
    done = gamerec("audit", tmp_path / "in", "--require", tmp_path / "brief.toml", "--report", page, status=1)
    assert "late</bdi>: The picture with a HUD is 2 frames (67 ms) early" in page.read_text()
    assert "its audio has a fault" in done.out and "ms late" in done.out
    (tmp_path / "gamerec.toml").write_text("[audit]\naudio_ms = 150")
    flags = ("--require", tmp_path / "brief.toml", "--config", tmp_path / "gamerec.toml")
    assert "ACCEPT" in gamerec("audit", tmp_path / "in", *flags, status=0).out
