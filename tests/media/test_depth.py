import av
import numpy as np
import pytest

from gamerec_platform.media.depth import depth_codes, draw_depth, median_depth, metres_by_code, resize_codes
from gamerec_platform.media.images import decode_image, encode_image
from gamerec_platform.media.video import open_video
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import DepthEncoding, RecordingInfo
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.source_reader import SourceReader

RECORDING = RecordingInfo(session_id="a", layout="engine", root="a")
ALL_CODES = (np.arange(48 * 72).reshape(48, 72) % 1024).astype(np.uint16)  # a width that the decoder has to pad
METRIC = DepthEncoding(
    transform=2, k=4000, top_code=1023, max_valid_code=1022, far_m=3000, near_plane_cm=3, has_scale=True
)


def write_lossless(path, codes, tag):
    with av.open(str(path), "w", format="hevc") as out:
        stream = out.add_stream("libx265", 30, options={"x265-params": f"log-level=none:lossless=1{tag}"})
        stream.height, stream.width, stream.pix_fmt = *codes.shape, "yuv420p10le"
        frame = av.VideoFrame(stream.width, stream.height, "yuv420p10le")
        for plane, values in zip(frame.planes, (codes, 512, 512), strict=True):
            padded = np.zeros((plane.height, plane.line_size // 2), "<u2")
            padded[:, : plane.width] = values
            plane.update(padded)
        out.mux([*stream.encode(frame), *stream.encode()])


@pytest.mark.parametrize("tag", [":range=full", ":range=limited", ""])
def test_all_1024_codes_come_back_however_the_range_is_tagged(tmp_path, tag):
    write_lossless(path := tmp_path / "depth.hevc", ALL_CODES, tag)
    with open_video(SourceReader(LocalLocation(path), path.stat().st_size), path.name) as video:
        (frame,) = video.frames()
        assert (frame.color_range == av.video.reformatter.ColorRange.JPEG) == (tag == ":range=full")
        np.testing.assert_array_equal(depth_codes(frame, path.name, RECORDING), ALL_CODES)


def test_eight_bit_depth_is_refused():
    with pytest.raises(ContentError, match="holds yuv420p frames, and depth must be 10-bit"):
        depth_codes(av.VideoFrame(64, 48, "yuv420p"), "depth.hevc", RECORDING)


def test_codes_follow_the_published_curve_and_the_sky_has_no_depth():
    metres = metres_by_code(METRIC)
    assert metres[[0, 341]] == pytest.approx([0, (4001 ** (1 / 3) - 1) / 4000 * 3000])
    assert np.flatnonzero(np.isnan(metres)).tolist() == [1023]


def test_transform_3_ends_at_its_own_top_code():
    metres = metres_by_code(METRIC.model_copy(update={"transform": 3, "top_code": 1020, "max_valid_code": 1020}))
    assert (metres[1020], np.flatnonzero(np.isnan(metres)).tolist()) == (pytest.approx(3000), [1021, 1022, 1023])


def test_the_median_leaves_out_the_sky():
    assert median_depth(np.array([[341, 1023, 1023]]), METRIC) == metres_by_code(METRIC)[341]
    assert median_depth(np.array([[1023]]), METRIC) is None


def test_grey_runs_on_a_log_scale_from_a_tenth_of_a_metre_to_a_hundred():
    ten_metres = np.nanargmin(np.abs(metres_by_code(METRIC) - 10))
    assert draw_depth(np.array([0, ten_metres, 1000, 1023]), METRIC).tolist() == [0, 170, 255, 255]


def test_resizing_and_storing_invent_no_code():
    assert resize_codes(np.array([[0, 100, 0, 1023, 1023, 1023]] * 3), 2, 1).tolist() == [[100, 1023]]
    np.testing.assert_array_equal(decode_image(encode_image(ALL_CODES, "PNG")), ALL_CODES)
