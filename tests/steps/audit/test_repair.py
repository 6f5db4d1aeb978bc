import json

import numpy as np
import pytest

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.media.depth import FAR_M, NEAR_M
from gamerec_platform.media.images import decode_image
from gamerec_platform.outputs.gate import LOOKING, Gate
from gamerec_platform.store.home import Home
from tests.commands import query
from tests.recorder.screen_layouts import clip
from tests.recorder.stock import shrunk, take
from tests.steps.audit.homes import audit_into
from tests.steps.audit.repaired import SHIFTS, state_of
from tests.steps.audit.repaired import repaired as repaired

pytestmark = pytest.mark.slow
COLUMNS = {"pose": "pos_x, pos_y, pos_z, yaw_deg, pitch_deg", "input": "mouse_dx, mouse_dy, keys, buttons"}


def frames(repaired, session, stream):
    return query(repaired.home, f"select {COLUMNS[stream]} from frames where session_id = ? order by frame", session)


def test_a_late_pose_becomes_the_pose_recorded_on_time(repaired):
    ours, on_time = frames(repaired, "lagging", "pose"), frames(repaired, "on-time", "pose")
    np.testing.assert_allclose(ours[:-4], on_time[:-4], atol=1e-6)
    assert ours[-4:] == [(None,) * 5] * 4


def test_early_input_becomes_the_input_recorded_on_time(repaired):
    ours, on_time = frames(repaired, "lagging", "input"), frames(repaired, "on-time", "input")
    assert ours[9:] == on_time[9:]
    assert ours[:9] == [(None,) * 4] * 9
    moves = "select frame, dx, dy from input_events where session_id = ? and dx != 0 and frame >= 9 order by t_s"
    assert query(repaired.home, moves, "lagging") == query(repaired.home, moves, "on-time")


def test_late_depth_gives_the_samples_recorded_on_time(repaired):
    """Up to the noise of the depth's codec, which cuts the two streams into other groups of pictures."""
    snapshot = Snapshot.live(Home.open(repaired.home))
    played = np.log(shrunk(take()).depth_m.clip(NEAR_M, FAR_M) / NEAR_M) * 255 / np.log(FAR_M / NEAR_M)
    ours, on_time = (Gate(snapshot).images_for(LOOKING)(name).to_pydict() for name in ("lagging", "on-time"))
    assert ours["frame"] == on_time["frame"]
    for samples in (ours, on_time):
        drawn = np.stack([decode_image(png) for png in samples["depth_png"]])
        misses = {lag: np.abs(played[np.add(samples["frame"], lag)] - drawn).mean() for lag in range(-7, 8)}
        assert min(misses, key=misses.get) == 0
        assert misses[0] < 2
    medians = "select depth_median_m from samples where session_id = ? order by frame"
    np.testing.assert_allclose(*(query(repaired.home, medians, name) for name in ("lagging", "on-time")), rtol=0.03)


def test_the_shift_is_in_the_catalog_and_the_conversion_manifest(repaired):
    assert sorted(query(repaired.home, "select stream, shift_frames from repairs")) == sorted(SHIFTS.items())
    verdict = "select sync_status, depth_lag_frames, pose_lag_frames, input_lag_frames from sessions where repaired"
    assert query(repaired.home, verdict) == [("certified", 0, 0, 0)]
    assert query(repaired.home, "select session_id from findings where code = 'repaired'") == [("lagging",)] * 3
    (manifest,) = repaired.home.glob("store/outputs/frame_tables/lagging/*/manifest.json")
    assert json.loads(manifest.read_text())["facts"]["shift_frames"] == SHIFTS


def test_drift_stays_withheld_and_a_sound_session_is_left_alone(repaired):
    verdicts = "select session_id, sync_status from sessions where not repaired order by all"
    assert query(repaired.home, verdicts) == [("drifts", "withheld"), ("on-time", "certified")]
    codes = query(repaired.home, "select code from findings where session_id = 'drifts'")
    assert {("lag_drift",), ("not_repaired",)} <= set(codes)
    assert frames(repaired, "drifts", "input") == []


def test_the_sources_are_untouched(repaired):
    assert state_of(repaired.sources) == repaired.delivered


def test_a_session_with_another_error_is_not_repaired(tmp_path):
    log = clip(tmp_path / "sources", shrunk(take(input=5)), crf=20) / "clip.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-10]))
    (row,) = audit_into(tmp_path / "home", tmp_path / "sources", repair=True)["stock"].table("audits").to_pylist()
    assert (row["sync_status"], row["repaired"], row["input_lag_frames"]) == ("withheld", False, 5)
