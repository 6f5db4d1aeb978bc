from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from gamerec_platform.steps.audit.lag.estimate import Tolerances
from tests.audit.in_memory import judge
from tests.recorder import faults, troubles
from tests.recorder.stock import FPS, FRAMES, drifting, during, other_take, take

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
    assert judged.syncs[stream].constant_lag == lag


@pytest.mark.parametrize(("fps", "earliest"), [(20, -3), (29.97, -4), (59.999, -9), (60, -9), (144, -21)])
def test_input_may_be_early_by_a_time_and_late_by_a_frame(fps, earliest):
    assert Tolerances().limits("input", fps) == (earliest, 1)


def test_tolerances_are_settings():
    assert judge(take(pose=2), pose_frames=2).status == "certified"
    assert judge(take(pose=1), pose_frames=0).status == "withheld"
    assert judge(take(pose=during(5, 8, 6)), slip_s=2).status == "withheld"


@pytest.mark.parametrize("stream", STREAMS)
def test_a_lag_beyond_the_search_is_not_certified(stream):
    judged = judge(take(**{stream: 68}))
    assert judged.status != "certified"
    assert judged.lags[stream] is None


@pytest.mark.parametrize("stream", STREAMS)
def test_drift_withholds_and_offers_no_shift(stream):
    judged = judge(take(**{stream: drifting(6)}))
    assert (judged.status, judged.codes("error")) == ("withheld", ["lag_drift"])
    assert judged.syncs[stream].constant_lag is None


@pytest.mark.parametrize(
    ("stream", "start_s"), [("depth", 4.5), *((stream, s) for stream in ("pose", "input") for s in (0, 4.5, 9))]
)
def test_a_slip_of_five_seconds_withholds_and_is_placed(stream, start_s):
    judged = judge(take(**{stream: during(start_s, start_s + 5, 2)}))
    assert (judged.status, judged.codes("error")) == ("withheld", ["lag_slip"])
    (slip,) = judged.syncs[stream].findings
    assert (slip.start_frame / FPS, slip.end_frame / FPS) == pytest.approx((start_s, start_s + 5), abs=1)


@pytest.mark.parametrize("stream", STREAMS)
def test_a_short_slip_is_a_warning(stream):
    judged = judge(take(**{stream: during(6, 8, 5)}))
    assert (judged.status, judged.codes("warning"), judged.lags) == ("certified", ["lag_slip"], ON_TIME)


@pytest.mark.parametrize("stream", ["depth", "pose"])
def test_a_frozen_stream_withholds(stream):
    judged = judge(faults.freeze(take(), 120, 300, stream))
    assert (judged.status, judged.codes("error")) == ("withheld", ["stream_frozen"])


@pytest.mark.parametrize(("every", "status"), [(60, "withheld"), (20, "unverified")])
def test_frozen_depth_that_each_keyframe_redraws_is_not_certified(every, status):
    frozen = faults.freeze(take(), 120, 300, "depth")
    for start in range(120, 300, 2 * every):
        frozen.depth_m[start : min(start + every, 300)] *= 1.1
    judged = judge(frozen)
    (freeze,) = (finding for finding in judged.findings if finding.code == "stream_frozen")
    assert judged.status == status
    assert (freeze.start_frame, freeze.end_frame) == pytest.approx((120, 300), abs=2)


def test_input_that_sticks_with_a_key_down_is_not_certified():
    stuck = troubles.cutscene(take(), 120, 270)
    stuck.keys[120:270] = [{"W"}] * 150
    judged = judge(stuck)
    assert (judged.status, judged.codes("warning")) == ("unverified", ["stream_frozen", "not_verified"])


def test_input_that_stops_with_nothing_held_passes_for_a_cutscene_and_is_pointed_out():
    judged = judge(troubles.cutscene(take(), 120, 270))
    (silence,) = judged.findings
    assert (judged.status, silence.severity, silence.code) == ("certified", "info", "input_silent")
    assert (silence.start_frame, silence.end_frame) == pytest.approx((120, 270), abs=10)


def test_a_short_freeze_is_a_warning():
    judged = judge(faults.freeze(take(), 120, 195, "pose"))
    assert (judged.status, judged.codes("warning")) == ("certified", ["stream_frozen"])


def test_an_input_log_with_nothing_in_it_is_neither_certified_nor_withheld():
    judged = judge(troubles.cutscene(take(), 0, FRAMES))
    assert judged.status == "unverified" and "input_unread" in judged.codes("warning")


@pytest.mark.parametrize("start", [0, FRAMES // 2])
@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_from_another_session_is_never_certified(stream, start):
    judged = judge(faults.splice(take(), other_take(), stream, start, FRAMES))
    assert judged.status == "unverified"
    assert judged.codes("warning") == ["stream_unmatched", "not_verified"]


@pytest.mark.parametrize("start", [30, 130, 250])
@pytest.mark.parametrize("stream", ["depth", "pose"])
def test_five_seconds_from_another_session_are_not_certified(stream, start):
    assert judge(faults.splice(take(), other_take(), stream, start, start + 5 * FPS)).status == "unverified"


def test_an_idle_session_is_unverified_and_no_lag_is_guessed():
    idle = troubles.cutscene(faults.freeze(take(), 0, FRAMES, *faults.FIELDS), 0, FRAMES)
    judged = judge(idle)
    assert (judged.status, judged.lags) == ("unverified", dict.fromkeys(STREAMS))
    assert judged.codes("info") == ["too_little_signal"] * 3
    assert [sync.measured_share for sync in judged.syncs.values()] == [0, 0, 0]


def test_where_there_is_depth_no_other_stream_certifies_for_it():
    judged = judge(replace(take(), depth_m=np.full_like(take().depth_m, np.inf)))
    assert (judged.status, judged.lags) == ("unverified", ON_TIME | {"depth": None})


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
