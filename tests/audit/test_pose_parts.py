"""A pose that is right in one part and wrong in the other."""

from dataclasses import replace

import numpy as np
import pytest

from gamerec_platform.steps.audit import try_repair
from tests.audit.in_memory import judge
from tests.recorder import faults
from tests.recorder.stock import FPS, FRAMES, during, other_take, take

PARTS = {"rotation": ("yaw_deg", "pitch_deg"), "position": ("position_m",)}
START, END = 120, 300
WRONG_POSES = {
    "slipping": (lambda: take(pose=during(4, 10, 6)), "lag_slip"),
    "frozen for a while": (lambda: faults.freeze(take(), START, END, "pose"), "stream_frozen"),
    "frozen throughout": (lambda: faults.freeze(take(), 0, FRAMES, "pose"), "stream_frozen"),
    "foreign": (other_take, "stream_unmatched"),
}


def with_part(part, source):
    return replace(take(), **{name: getattr(source, name) for name in PARTS[part]})


def with_dropout(fill):
    """`fill` is given the values on either side of the dropout."""
    c = take()
    pose = {
        "position_m": c.position_m.copy(),
        "yaw_deg": np.unwrap(c.yaw_deg, period=360),
        "pitch_deg": c.pitch_deg * 1,
    }
    for values in pose.values():
        values[START:END] = fill(values[START], values[END])
    return replace(c, **pose)


@pytest.mark.parametrize("fault", WRONG_POSES)
@pytest.mark.parametrize("part", PARTS)
def test_one_wrong_part_is_not_certified(part, fault):
    source, code = WRONG_POSES[fault]
    judged = judge(with_part(part, source()))
    assert judged.status != "certified"
    assert code in [finding.code for finding in judged.findings]


@pytest.mark.parametrize("part", PARTS)
def test_a_stuck_part_is_named_and_placed(part):
    judged = judge(with_part(part, faults.freeze(take(), START, END, "pose")))
    (stall,) = (finding for finding in judged.findings if finding.code == "stream_frozen")
    assert part in stall.message
    assert (stall.start_frame, stall.end_frame) == pytest.approx((START, END), abs=30)


@pytest.mark.parametrize("part", PARTS)
def test_a_part_may_be_off_within_the_tolerance(part):
    assert judge(with_part(part, take(pose=1))).status == "certified"


@pytest.mark.parametrize(
    "fill",
    [
        lambda first, last: np.linspace(first, last, END - START, endpoint=False),
        lambda first, _: np.random.default_rng(0).normal(first, 1e-3, (END - START, *np.shape(first))),
    ],
    ids=["a straight line", "jitter"],
)
def test_a_dropout_that_was_filled_in_is_not_certified(fill):
    judged = judge(with_dropout(fill))
    assert judged.status == "unverified"
    assert "stream_frozen" in judged.codes("warning")


def test_a_position_that_rests_while_the_picture_zooms_and_then_goes_on_passes_for_a_scope():
    c = take()
    position = c.position_m.copy()
    position[END:] -= position[END] - position[START]
    position[START:END] = position[START]
    assert "stream_frozen" not in judge(replace(c, position_m=position)).codes("warning")


@pytest.mark.parametrize("lag", [3, -20])
@pytest.mark.parametrize("part", PARTS)
def test_a_constant_lag_in_one_part_withholds_and_is_blamed_on_that_part_alone(part, lag):
    judged = judge(with_part(part, take(pose=lag)))
    (error,) = (finding for finding in judged.findings if finding.severity == "error")
    assert (judged.status, error.code) == ("withheld", "lag_out_of_tolerance")
    assert part in error.message
    assert judged.lags == {"depth": 0, "pose": lag, "input": 0}


@pytest.mark.parametrize("part", PARTS)
def test_no_shift_mends_a_lag_in_one_part(part):
    c = with_part(part, take(pose=3))

    def measure_shifted(shifts):
        return judge(faults.delay(c, "pose", -shifts.get("pose", 0))).syncs

    repair = try_repair(measure_shifted({}), measure_shifted, FPS)
    assert (repair.shifts, [finding.code for finding in repair.findings]) == ({}, ["not_repaired"])


@pytest.mark.parametrize(("name", "verb"), [("yaw_deg", "turns"), ("position_m", "travels")])
def test_a_mirrored_pose_is_on_time_and_draws_a_warning(name, verb):
    judged = judge(replace(take(), **{name: -getattr(take(), name)}))
    (mirrored,) = (finding for finding in judged.findings if finding.code == "pose_mirrored")
    assert (judged.lags["pose"], mirrored.severity) == (0, "warning")
    assert verb in mirrored.message
