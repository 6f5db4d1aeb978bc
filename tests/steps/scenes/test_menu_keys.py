import numpy as np
import pytest

from gamerec_platform.steps.scenes.marks import Scenes
from tests.panning import panning
from tests.steps.audit.in_memory import evidence_of, rows_of

STILL = slice(60, 150)


def menus(key, pressed_at, streams):
    """The camera rests for a while, and the picture takes on no new look."""
    capture = panning(frames=210, resting=STILL)
    capture.keys[:] = [{key} if frame == pressed_at else set() for frame in range(len(capture))]
    return Scenes.of(evidence_of(capture, depth=False)["picture"], rows_of(capture, streams), {}, 30).is_menu


@pytest.mark.parametrize("streams", [("pose", "input"), ("input",)])
def test_a_menu_lasts_from_escape_until_the_camera_is_moved_again(streams):
    found = np.flatnonzero(menus("ESC", STILL.start, streams))
    assert found[0] == STILL.start and abs(found[-1] - STILL.stop) <= 5 and len(found) == np.ptp(found) + 1


@pytest.mark.parametrize(("key", "pressed_at"), [("R", STILL.start), ("ESC", 20)])
def test_another_key_opens_no_menu_and_nor_does_an_escape_that_play_goes_on_through(key, pressed_at):
    assert not menus(key, pressed_at, ("pose", "input")).any()
