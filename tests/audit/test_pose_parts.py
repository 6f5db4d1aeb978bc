"""A pose that is right in one part and wrong in the other."""

from dataclasses import replace

import numpy as np
import pytest

from tests.audit.in_memory import judge
from tests.recorder import faults
from tests.recorder.stock import FRAMES, during, other_take, take

PARTS = {"rotation": ("yaw_deg", "pitch_deg"), "position": ("position_m",)}
START, END = 120, 300
LAGS = {"lag_out_of_tolerance", "lag_slip"}  # where the parts disagree, the whole pose may seem to slip between them
WRONG_POSES = {
    "late": (lambda: take(pose=3), LAGS),
    "far early": (lambda: take(pose=-20), LAGS),
    "slipping": (lambda: take(pose=during(4, 10, 6)), LAGS),
    "frozen for a while": (lambda: faults.freeze(take(), START, END, "pose"), {"stream_frozen"}),
    "frozen throughout": (lambda: faults.freeze(take(), 0, FRAMES, "pose"), {"stream_frozen"}),
    "foreign": (other_take, {"stream_unmatched"}),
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
    source, codes = WRONG_POSES[fault]
    judged = judge(with_part(part, source()))
    assert judged.status != "certified"
    assert codes & {finding.code for finding in judged.findings}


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
