"""A pose that is right in one part and wrong in the other."""

from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.audit_accuracy import DYING_SHARE, outcome
from tests.benchmarks.audit_second_engine import draw
from tests.recorder import faults
from tests.recorder.stock import FRAMES, during, other_take, take
from tests.steps.audit.in_memory import delivered, judge, mend

pytestmark = pytest.mark.slow
PARTS = {"rotation": ("yaw_deg", "pitch_deg"), "position": ("position_m",)}
START, END = 120, 300
WRONG_POSES = {
    "slipping": lambda: take(pose=during(4, 10, 6)),
    "frozen for a while": lambda: faults.freeze(take(), START, END, "pose"),
    "frozen throughout": lambda: faults.freeze(take(), 0, FRAMES, "pose"),
    "foreign": other_take,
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
@pytest.mark.parametrize("streams", [("depth", "pose"), ("pose",)])
def test_one_wrong_part_is_withheld_and_blamed_on_the_pose(part, fault, streams):
    judged = judge(with_part(part, WRONG_POSES[fault]()), streams)
    assert [name for name, sync in judged.syncs.items() if sync.status == "misaligned"] == ["pose"]


@pytest.mark.parametrize("part", PARTS)
def test_a_stuck_part_is_placed(part):
    faulty = judge(with_part(part, faults.freeze(take(), START, END, "pose"))).syncs["pose"].faults
    assert START - 60 <= min(fault.start for fault in faulty) <= START
    assert END <= max(fault.end for fault in faulty) <= END + 60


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
def test_a_dropout_that_was_filled_in_is_withheld(fill):
    assert judge(with_dropout(fill)).status == "withheld"


@pytest.mark.parametrize("lag", [6, -20])
@pytest.mark.parametrize("part", PARTS)
def test_a_constant_lag_in_one_part_withholds_and_no_shift_mends_it(part, lag):
    c = with_part(part, take(pose=lag))
    judged = judge(c)
    assert judged.status == "withheld"
    assert any(" alone is " in finding.message for finding in judged.findings)
    assert (judged.lags["depth"], judged.lags["input"]) == (0, 0)
    mended = mend(delivered(c))
    assert (bool(mended.repair), [finding.code for finding in mended.findings]) == (False, ["not_repaired"])


def test_a_pose_that_faces_backwards_now_and_then_is_at_fault_there():
    backwards = np.arange(FRAMES) % 150 >= 120
    judged = judge(replace(take(), yaw_deg=take().yaw_deg + 180 * backwards), ["pose"])
    assert not judged.syncs["pose"].is_aligned[backwards].any()
    assert judged.is_proved[~backwards].mean() > 0.7 or judged.status == "withheld"


@pytest.mark.parametrize("seed", [91_035, 91_039], ids=["a car at a steady speed", "a slip in the dark"])
def test_a_late_position_is_not_proved_where_the_reprojection_would_let_it_pass(seed, tmp_path):
    tally = outcome(tmp_path, draw(seed, DYING_SHARE)).tally()
    assert tally["faulty seconds proved", 0] == 0 and tally["faulty seconds proved", 1] > 6
