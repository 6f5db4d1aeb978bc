import av
import numpy as np
import pytest

from gamerec_platform.media.images import fitted, luma, rgb
from tests.layouts.stages import audited
from tests.layouts.writers import clip, put, video


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le", "rgb24"])
def test_any_format_gives_brightness_and_colour_without_padding(pixel_format):
    pixels = np.zeros((48, 70, 3), np.uint8)
    pixels[:, 36:] = 255
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format=pixel_format)
    assert luma(frame).shape == (48, 70)
    np.testing.assert_allclose(luma(frame)[20, [0, 69]], [16, 235], atol=1)
    np.testing.assert_allclose(rgb(frame, 34, 24)[10, [0, 33]], [[0] * 3, [255] * 3], atol=3)


def test_fitting_keeps_the_shape_and_never_enlarges():
    assert [fitted(*size, 270) for size in ((1920, 1080), (1080, 1920), (64, 48))] == [(480, 270), (270, 480), (64, 48)]


def test_a_frame_has_a_limit_on_its_size(tmp_path):
    put(clip(tmp_path, [{}]) / "clip.mp4", video(1, size=(8200, 16)))
    assert audited(tmp_path).message("unreadable") == "clip.mp4: is 8200×16; the limit is 8192 pixels a side"


def test_scaling_keeps_the_brightness():
    frame = av.VideoFrame.from_ndarray(np.full((96, 128, 3), 128, np.uint8), "rgb24").reformat(format="yuv420p")
    assert (rgb(frame, 64, 48) == 128).all()
