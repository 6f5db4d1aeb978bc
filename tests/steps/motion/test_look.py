"""The camera's turn for one count, from made-up rows."""

import numpy as np
import pytest

from gamerec_platform.model.schemas import FRAMES, conform
from gamerec_platform.steps.motion.look import POSE, measure_look

COUNT, FPS = 600, 30


def moves(seed):
    return np.rint(40 * np.convolve(np.random.default_rng(seed).normal(size=COUNT), np.hanning(15) / 3, "same"))


def measured(turns, lag=0, **columns):
    given = {"is_proved": np.ones(COUNT, bool), "duration_s": np.full(COUNT, 1 / FPS)} | columns
    return measure_look(conform(FRAMES, given), np.column_stack([turns, 0 * turns]), POSE, lag, FPS)


@pytest.mark.parametrize("seed", range(10))
def test_any_gain_is_found_with_its_sign_at_any_lag(seed):
    rng, counts = np.random.default_rng(seed), moves(100 + seed)
    gain, lag = rng.choice([-1, 1]) * rng.uniform(0.02, 0.3), int(rng.integers(-4, 2))
    look = measured(gain * counts + rng.normal(0, 0.01, COUNT), lag, mouse_dx=np.roll(counts, lag))
    assert look.mouse[0].degrees == pytest.approx(gain, abs=4 * look.mouse[0].error) and look.mouse[1] is None
    np.testing.assert_allclose(look.degrees[:, 0], gain * np.roll(counts, lag), 0.01)


def test_aiming_is_masked_and_leaves_the_gain_as_it_is():
    counts, aims = moves(1), (np.arange(COUNT) >= 200) & (np.arange(COUNT) < 300)
    look = measured(np.where(aims, 0.04, 0.1) * counts, mouse_dx=counts)
    assert look.mouse[0].degrees == pytest.approx(0.1)
    assert np.isnan(look.degrees[aims, 0]).mean() >= 0.9 and np.isfinite(look.degrees[~aims, 0]).all()


def test_a_mouse_that_accelerates_or_turns_nothing_has_no_gain():
    counts = moves(2)
    for turns in (0.002 * counts * np.abs(counts), 0.1 * moves(3), 0 * counts):
        look = measured(turns, mouse_dx=counts)
        assert look.mouse == (None, None) and np.isnan(look.degrees).all()


def test_a_stick_commands_a_rate_of_turn():
    pushed = np.repeat(np.random.default_rng(0).choice([-1, -0.5, 0, 0.6, 1], COUNT // 20), 20)
    look = measured(180 * pushed / FPS, right_stick_x=pushed, right_stick_y=0 * pushed)
    assert look.mouse == (None, None)
    np.testing.assert_allclose(look.degrees[:, 0], 180 * pushed / FPS)
