from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.stored import in_parts
from tests.benchmarks import audit_freedoom as freedoom
from tests.benchmarks.audit_accuracy import outcome
from tests.panning import panning
from tests.recorder import faults, troubles
from tests.recorder.stock import FPS, FRAMES, drifting, during, keys_only_take, other_take, take
from tests.steps.audit.in_memory import delivered, judge, mend

pytestmark = pytest.mark.slow
ON_TIME = {"depth": 0, "pose": 0, "input": 0}
STREAMS = tuple(ON_TIME)
TROUBLES = {
    "a fixed HUD": troubles.static_hud,
    "a moving HUD": troubles.animated_hud,
    "darkness": troubles.darken,
    "duplicates": lambda c: troubles.duplicate_frames(c, 0.08, np.random.default_rng(0)),
    "a menu": lambda c: troubles.menu(c, 100, 280),
    "a cutscene": lambda c: troubles.cutscene(c, 100, 280),
    "an inverted mouse": lambda c: troubles.invert_mouse(c, x=True, y=True),
    "uneven polling": lambda c: troubles.uneven_polling(c, np.random.default_rng(0)),
    "smaller depth": lambda c: troubles.resize_depth(c, 128, 96),
}


def test_a_sound_session_is_certified_with_a_sure_lag_in_every_window():
    judged = judge(take())
    assert (judged.status, judged.lags, judged.findings) == ("certified", ON_TIME, [])
    for sync in judged.syncs.values():
        assert sync.measured_share > 0.8
        assert [window.start_frame for window in sync.windows] == list(range(0, FRAMES, 3 * FPS))
        assert sync.windows[-1].end_frame == FRAMES
        assert all(window.lag_frames == 0 and 0.5 < window.confidence <= 1 for window in sync.windows)


@pytest.mark.parametrize(
    ("stream", "lag"), [("depth", 1), ("depth", -1), ("pose", 1), ("pose", -1), ("input", 1), ("input", -4)]
)
def test_a_tolerance_includes_its_ends(stream, lag):
    judged = judge(take(**{stream: lag}))
    assert (judged.status, judged.lags) == ("certified", ON_TIME | {stream: lag})


@pytest.mark.parametrize(
    ("stream", "lag"),
    [
        *(("depth", 2), ("depth", -2), ("pose", 2), ("pose", -2), ("input", 2), ("input", -5)),  # one frame too far
        *(("depth", -60), ("pose", 60), ("input", -60)),  # as far as the search reaches
    ],
)
def test_a_constant_lag_is_exact_and_withholds(stream, lag):
    judged = judge(take(**{stream: lag}))
    assert (judged.status, judged.codes("error")) == ("withheld", ["lag_out_of_tolerance"])
    assert judged.lags == ON_TIME | {stream: lag}
    assert judged.syncs[stream].status == "misaligned"
    assert [sync.status for name, sync in judged.syncs.items() if name != stream] == ["aligned"] * 2


@pytest.mark.parametrize(("fps", "earliest"), [(20, -3), (29.97, -4), (59.999, -9), (60, -9), (144, -21)])
def test_input_may_be_early_by_a_time_and_late_by_a_frame(fps, earliest):
    assert Options().limits("input", fps) == (earliest, 1)


@pytest.mark.parametrize("stream", STREAMS)
def test_working_in_parts_as_a_long_session_does_changes_no_result(stream, monkeypatch):
    whole = judge(slipping := take(**{stream: during(6, 12, 8)}))
    monkeypatch.setattr(in_parts, "__defaults__", (5,))
    parts = judge(slipping)
    assert whole.status == "withheld"
    assert (parts.findings, parts.measured.streams) == (whole.findings, whole.measured.streams)


def test_tolerances_are_settings():
    assert judge(take(pose=2), pose_frames=2).status == "certified"
    assert judge(take(pose=1), pose_frames=0).status == "withheld"
    assert judge(take(pose=during(5, 8, 6)), slip_s=2).status == "withheld"


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("lag", [68, -150])
def test_a_far_lag_is_named_and_mended(stream, lag):
    c = faults.delay(take(), stream, lag)
    judged = judge(c)
    assert (judged.status, judged.lags) == ("withheld", ON_TIME | {stream: lag})
    assert mend(delivered(c)).repair.shifts == {stream: lag}


@pytest.mark.parametrize("stream", STREAMS)
def test_drift_withholds_and_offers_no_shift(stream):
    judged = judge(take(**{stream: drifting(6)}))
    assert (judged.status, judged.codes("error")) == ("withheld", ["lag_drift"])
    assert not mend(delivered(take(**{stream: drifting(6)}))).repair


@pytest.mark.parametrize(
    ("stream", "start_s"), [("depth", 4.5), *((stream, s) for stream in ("pose", "input") for s in (0, 4.5, 9))]
)
def test_a_slip_of_five_seconds_withholds_and_is_placed(stream, start_s):
    judged = judge(take(**{stream: during(start_s, start_s + 5, 2)}))
    assert (judged.status, judged.codes("error")) == ("withheld", ["lag_slip"])
    (slip,) = judged.syncs[stream].all_findings
    assert (slip.start_frame / FPS, slip.end_frame / FPS) == pytest.approx((start_s, start_s + 5), abs=1)


@pytest.mark.parametrize("stream", STREAMS)
def test_a_short_slip_is_a_warning(stream):
    judged = judge(take(**{stream: during(6, 7.6, 5)}))
    assert (judged.status, judged.codes("warning"), judged.lags) == ("certified", ["lag_slip"], ON_TIME)


@pytest.mark.parametrize("stream", ["depth", "pose"])
def test_a_frozen_stream_withholds(stream):
    judged = judge(faults.freeze(take(), 120, 300, stream))
    assert (judged.status, judged.codes("error")) == ("withheld", ["stream_frozen"])


@pytest.mark.parametrize("every", [60, 20])
def test_frozen_depth_that_each_keyframe_redraws_is_withheld(every):
    frozen = faults.freeze(take(), 120, 300, "depth")
    for start in range(120, 300, 2 * every):
        frozen.depth_m[start : min(start + every, 300)] *= 1.1
    judged = judge(frozen)
    (freeze,) = (finding for finding in judged.findings if finding.code == "stream_frozen")
    assert judged.status == "withheld"
    assert (freeze.start_frame, freeze.end_frame) == pytest.approx((120, 300), abs=2)


def test_input_that_sticks_with_a_key_down_is_not_certified():
    stuck = troubles.cutscene(take(), 120, 270)
    stuck.keys[120:270] = [{"W"}] * 150
    judged = judge(stuck)
    assert judged.status == "unverified" and not judged.is_proved[120:270].any()


def test_input_that_stops_with_nothing_held_passes_for_a_cutscene_and_is_pointed_out():
    judged = judge(troubles.cutscene(take(), 120, 270))
    (silence,) = judged.findings
    assert (judged.status, silence.severity, silence.code) == ("certified", "info", "input_silent")
    assert (silence.start_frame, silence.end_frame) == pytest.approx((120, 270), abs=10)


@pytest.mark.parametrize("frames", [5, 6])
def test_a_repeated_mouse_count_is_no_freeze_however_short_the_session(frames):
    repeating = panning(frames=frames)
    repeating.mouse[1:3, 0] = 3
    assert "stream_frozen" not in {finding.code for finding in judge(repeating, ("input",)).findings}


def test_a_short_freeze_is_a_warning():
    judged = judge(faults.freeze(take(), 120, 175, "pose"))
    assert (judged.status, judged.codes("warning")) == ("certified", ["stream_frozen"])


def test_an_input_log_with_nothing_in_it_is_neither_certified_nor_withheld():
    judged = judge(troubles.cutscene(take(), 0, FRAMES))
    assert judged.status == "unverified" and "input_unread" in judged.codes("warning")


@pytest.mark.parametrize("start", [0, FRAMES // 2])
@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_from_another_session_is_never_certified(stream, start):
    judged = judge(faults.splice(take(), other_take(), stream, start, FRAMES))
    assert judged.status == ("unverified" if stream == "input" and start else "withheld")
    assert [name for name, sync in judged.syncs.items() if sync.status != "aligned"] == [stream]


@pytest.mark.parametrize("start", [30, 130, 250])
@pytest.mark.parametrize("stream", ["depth", "pose"])
def test_five_seconds_from_another_session_are_not_certified(stream, start):
    assert judge(faults.splice(take(), other_take(), stream, start, start + 5 * FPS)).status != "certified"


def test_an_idle_session_is_unverified_and_no_lag_is_guessed():
    idle = troubles.cutscene(faults.freeze(take(), 0, FRAMES, *faults.FIELDS), 0, FRAMES)
    judged = judge(idle)
    assert (judged.status, judged.lags) == ("unverified", dict.fromkeys(STREAMS))
    assert judged.codes("info") == ["too_little_signal"] * 3
    assert [sync.measured_share for sync in judged.syncs.values()] == [0, 0, 0]


def test_depth_that_is_all_sky_over_a_near_scene_is_wrong():
    judged = judge(replace(take(), depth_m=np.full_like(take().depth_m, np.inf)))
    assert (judged.status, judged.lags) == ("withheld", ON_TIME | {"depth": None})


@pytest.mark.parametrize("frames", [1, 2, 9])
def test_a_few_frames_are_unverified(frames):
    assert judge(faults.trim(take(), 0, frames)).status == "unverified"


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_trouble_neither_condemns_a_session_nor_hides_a_lag(trouble):
    troubled = TROUBLES[trouble](take())
    judged = judge(troubled)
    assert (judged.status, judged.lags) == ("certified", ON_TIME)
    for stream in ("pose", "input"):
        late = judge(faults.delay(troubled, stream, 3))
        assert (late.status, late.lags[stream]) == ("withheld", 3)


@pytest.mark.parametrize("seed", [95_032, 95_007], ids=["a steady hand, unevenly polled", "a player against a wall"])
def test_neither_jitter_in_the_log_nor_a_swaying_view_is_a_fault(seed, tmp_path):
    found = outcome(tmp_path, freedoom.draw(seed, freedoom.HELD_OUT_LEVELS))
    assert found.result["sync_status"] == "certified"
    assert found.result["input_lag_frames"] == found.planted.lags["input"]


def test_a_cutscene_lowers_the_measured_share():
    syncs = judge(troubles.cutscene(take(), 100, 280)).syncs
    assert syncs["input"].measured_share == pytest.approx(1 - 180 / FRAMES, abs=0.1)


@pytest.mark.parametrize("fps", [20, 144])
def test_a_lag_is_found_at_any_rate(fps):
    judged = judge(replace(take(depth=3), fps=Fraction(fps)))
    assert (judged.status, judged.lags) == ("withheld", ON_TIME | {"depth": 3})


@pytest.mark.parametrize(("lag", "status"), [(0, "certified"), (-5, "withheld")])
def test_input_alone_decides_where_there_is_nothing_else(lag, status):
    judged = judge(take(input=lag), ["input"])
    assert (judged.status, judged.lags) == (status, {"input": lag})


def test_short_faults_of_different_streams_add_up():
    once = faults.freeze(take(), 60, 110, "pose")
    assert judge(once).status == "certified"
    twice = judge(faults.freeze(once, 250, 300, "depth"))
    assert (twice.status, twice.codes("error")) == ("withheld", ["stream_frozen"] * 2)


@pytest.mark.parametrize("streams", [STREAMS, ("pose",), ("depth",)])
def test_a_frozen_picture_is_blamed_on_the_video_alone(streams):
    judged = judge(faults.freeze(take(), 120, 300, "picture"), streams)
    (span,) = (span for span in judged.measured.streams["video"].spans() if span["status"] == "misaligned")
    assert (span["start_frame"], span["end_frame"], span["cause"]) == pytest.approx((120, 300, "stream_frozen"), abs=3)
    assert judged.status == "withheld" and "misaligned" not in [sync.status for sync in judged.syncs.values()]


@pytest.mark.parametrize("every", [2, 3, 6])
@pytest.mark.parametrize("fills", [True, False], ids=["rows repeated", "rows left out"])
@pytest.mark.parametrize(("lag", "status"), [(0, "certified"), (12, "withheld")])
def test_a_slower_pose_log_is_measured_at_its_own_rate(every, fills, lag, status):
    c = faults.reorder(take(pose=lag), np.arange(FRAMES) // every * every, "pose")
    gaps = np.where((np.arange(FRAMES) % every == 0) | fills, 0, np.nan)
    c = replace(c, position_m=c.position_m + gaps[:, None], yaw_deg=c.yaw_deg + gaps, pitch_deg=c.pitch_deg + gaps)
    judged = judge(c)
    assert (judged.status, judged.lags["pose"]) == (status, lag)


def test_a_pose_that_ends_early_is_unmeasured():
    gone = np.where(np.arange(FRAMES) < 200, 0, np.nan)
    judged = judge(replace(take(), position_m=take().position_m + gone[:, None], yaw_deg=take().yaw_deg + gone))
    assert (judged.status, judged.syncs["pose"].status) == ("unverified", "unmeasured")


@pytest.mark.parametrize("unit", [1e-4, 1e3])
@pytest.mark.parametrize(("lag", "status"), [(0, "certified"), (3, "withheld")])
def test_the_mouse_may_count_in_any_unit(unit, lag, status):
    judged = judge(replace(c := take(input=lag), mouse=c.mouse * unit), ["input"])
    assert (judged.status, judged.lags) == (status, {"input": lag})


@pytest.mark.parametrize("names", [("ARROWUP", "ARROWDOWN", "ARROWLEFT", "ARROWRIGHT"), ("E", "D", "S", "F")])
@pytest.mark.parametrize(("lag", "status"), [(0, "certified"), (4, "withheld")])
def test_keys_alone_are_measured_under_any_bindings(names, lag, status):
    c, bound = faults.delay(keys_only_take(), "input", lag), dict(zip("WSAD", names, strict=True))
    judged = judge(replace(c, keys=[{bound.get(key, key) for key in held} for held in c.keys]), ["pose", "input"])
    assert (judged.status, judged.lags["input"]) == (status, lag)


def test_the_keys_of_another_session_match_nowhere():
    judged = judge(replace(keys_only_take(), keys=other_take().keys), ["pose", "input"])
    assert judged.status != "certified" and judged.lags["input"] is None


def test_mouse_positions_in_place_of_counts_are_a_fault():
    judged = judge(replace(take(), mouse=take().mouse + during(4, 10, 32768)[:, None]), ["input"])
    assert (judged.status, judged.codes("error")) == ("withheld", ["impossible_number"])


@pytest.mark.parametrize("seed", range(6))
def test_spans_tile_the_session_and_a_misaligned_one_holds_all_of_a_slip(seed):
    rng = np.random.default_rng(seed)
    stream, start_s, length_s = ("pose", "input")[seed % 2], rng.uniform(0, 8), rng.uniform(2, 6)
    lags = during(start_s, start_s + length_s, int(rng.choice([-20, -8, 3, 12])))
    for name, verdict in judge(take(**{stream: lags})).measured.streams.items():
        spans = list(verdict.spans())
        assert [span["start_frame"] for span in spans] + [FRAMES] == [0] + [span["end_frame"] for span in spans]
        marked = np.repeat(
            [s["status"] == "misaligned" for s in spans], [s["end_frame"] - s["start_frame"] for s in spans]
        )
        assert (
            marked[lags != 0].all() and marked.sum() < np.count_nonzero(lags) + 3 * FPS
            if name == stream
            else not marked.any()
        )
