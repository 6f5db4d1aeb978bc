import cv2
import numpy as np
import pytest

from gamerec_platform.steps.scan.evidence import EvidenceCollector
from gamerec_platform.steps.scan.picture import WIDTH
from tests.steps.audit.in_memory import one_thread, show

FPS = 30
BLOCKS = np.random.default_rng(0).integers(40, 220, (18, 96), np.uint8)
WALL = cv2.resize(BLOCKS, (1920, 360), interpolation=cv2.INTER_NEAREST)


def view(left, size=(640, 360)):
    return cv2.resize(WALL[:, left : left + 640], size, interpolation=cv2.INTER_AREA)


def collected(frames, count):
    collector = EvidenceCollector(FPS)
    with one_thread():
        for frame in frames:
            show(collector, *frame)
        return collector.finish(count)


@pytest.mark.parametrize("size", [(1920, 1080), (640, 480), (310, 178)])
def test_a_pan_is_measured_in_thumbnail_pixels_at_any_size(size):
    picture = collected(((k, view(8 * k, size), None) for k in range(12)), 12)["picture"]
    assert picture["shift_x"][0].as_py() is None
    # The model is of a lens, whose picture moves faster at the sides than in the middle.
    np.testing.assert_allclose(picture["shift_x"].to_numpy()[1:], -8 * WIDTH / 640, rtol=0.25)
    assert np.abs(picture["shift_y"].to_numpy()[1:]).max() < 0.2


def test_frames_that_were_skipped_are_null_and_no_motion_spans_them():
    picture = collected(((k, view(8 * k), None) for k in (0, 1, 5, 6)), 8)["picture"]
    assert np.flatnonzero(picture["is_black"].is_valid()).tolist() == [0, 1, 5, 6]
    assert np.flatnonzero(picture["shift_x"].is_valid()).tolist() == [1, 6]


def test_blank_and_black_differ_from_dark():
    images = [np.full((90, 160), 16, np.uint8), np.full((90, 160), 128, np.uint8), 16 + view(0) // 16]
    picture = collected(((k, image, None) for k, image in enumerate(images)), 3)["picture"]
    assert picture["is_blank"].to_pylist() == [True, True, False]
    assert picture["is_black"].to_pylist() == [True, False, False]


@pytest.mark.parametrize("lag", [-60, 0, 7, 60])
def test_depth_scores_peak_at_the_lag_in_every_block_that_has_a_partner(lag):
    lefts = np.cumsum(np.random.default_rng(1).integers(1, 7, 320))
    frames = (
        (k, view(lefts[k + 60], (160, 90)), view(lefts[k + 60 - lag], (320, 180)).astype(np.uint16) * 4)
        for k in range(200)
    )
    blocks = collected(frames, 200)["depth_scores"].to_pylist()
    paired = [block for block in blocks if max(0, -lag) <= block["start_frame"] < 190 - max(0, lag)]
    assert len(paired) >= 13
    assert {int(np.argmax(block["scores"])) - 2 * FPS for block in paired} == {lag}


def test_depth_that_repeats_is_held_and_sky_is_told_apart():
    codes = [view(left).astype(np.uint16) * 4 for left in (0, 10, 10, 20)] + [np.full((360, 640), 1023, np.uint16)]
    depth = collected(((k, None, each) for k, each in enumerate(codes)), 5)["depth"]
    assert depth["is_held"].to_pylist() == [False, False, True, False, False]
    assert depth["is_blank"].to_pylist() == [False] * 4 + [True]
