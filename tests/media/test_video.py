"""A video is what a player shows, read from its start or from any frame."""

import struct
from contextlib import contextmanager

import av
import numpy as np
import pytest

from gamerec_platform.media.images import luma, rgb
from gamerec_platform.media.video import open_video
from gamerec_platform.outputs.export.encoder import converter
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.source_reader import SourceReader
from tests.media.files import encode, hide_start, remux, spoil, store_turned
from tests.outputs.export.burned import burned, numbers_in

PICTURES = burned("wall", "Tiles", 1, frames=75).rgb
OPEN_GOP = {"x264-params": "open-gop=1:scenecut=0:b-adapt=0:bframes=3"}


@contextmanager
def opened(path, threads=1):
    with open_video(SourceReader(LocalLocation(path), path.stat().st_size), path.name, threads) as video:
        yield video


def pixels(frames):
    return np.stack([rgb(frame, frame.width, frame.height) for frame in frames])


def assert_shows(path, numbers):
    with opened(path) as video:
        assert numbers_in(pixels(video.frames())) == numbers
        assert len(video.timestamps()) == len(numbers)
        for start in range(0, len(numbers), 4):
            assert numbers_in(pixels(video.frames_from(start, video.keyframes()))) == numbers[start:]
        assert not video.damaged_frames().size


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_any_display_matrix_gives_the_upright_picture(tmp_path, degrees, mirrored):
    with opened(store_turned(tmp_path / "v.mp4", PICTURES[:20], degrees, mirrored)) as video:
        frames = list(video.frames())
        sought = next(video.frames_from(17, video.keyframes()))
    assert np.abs(pixels(frames).astype(int) - PICTURES[:20]).mean() < 8  # any other orientation is 30 off
    assert np.array_equal(luma(sought), luma(frames[17]))


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_file_that_marks_every_packet_as_a_keyframe_is_entered_at_the_real_ones(tmp_path, codec, suffix):
    def all_marked(packets):
        for packet in packets:
            packet.is_keyframe = True
        return packets

    path = encode(tmp_path / f"v.{suffix}", PICTURES, codec=codec)
    assert_shows(remux(path, all_marked, tmp_path / f"marked.{suffix}"), list(range(75)))


@pytest.mark.parametrize("hidden", [1, 7, 15, 22])
@pytest.mark.parametrize("options", [{}, OPEN_GOP], ids=["closed", "open"])
def test_an_edit_list_hides_the_start(tmp_path, hidden, options):
    assert_shows(hide_start(encode(tmp_path / "v.mp4", PICTURES, **options), hidden), list(range(hidden, 75)))


@pytest.mark.parametrize("shown", [[(0, 51)], [(3, 21), (36, 66)]], ids=["the end", "the middle"])
def test_an_edit_list_hides_any_other_stretch(tmp_path, shown):
    data = bytearray(encode(tmp_path / "v.mp4", PICTURES, bf="0").read_bytes())
    entries = b"".join(struct.pack(">III", (end - start) * 1000 // 30, start * 512, 1 << 16) for start, end in shown)
    at = data.rindex(b"elst")
    data[at + 8 : at + 24] = struct.pack(">I", len(shown)) + entries
    for box in (b"elst", b"edts", b"trak", b"moov"):
        size_at = data.rindex(box) - 4
        struct.pack_into(">I", data, size_at, struct.unpack_from(">I", data, size_at)[0] + len(entries) - 12)
    (tmp_path / "v.mp4").write_bytes(data)
    assert_shows(tmp_path / "v.mp4", [frame for start, end in shown for frame in range(start, end)])


@pytest.mark.parametrize("options", [{}, OPEN_GOP], ids=["closed", "open"])
def test_a_stream_that_starts_between_keyframes_starts_at_the_next(tmp_path, options):
    path = encode(tmp_path / "v.ts", PICTURES, **{"x264-params": "scenecut=0"} | options)
    assert_shows(remux(path, lambda packets: packets[4:], tmp_path / "cut.ts"), list(range(15, 75)))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("is_lost", [False, True], ids=["concealed", "lost"])
def test_damage_lasts_to_the_next_keyframe_and_moves_no_later_frame(tmp_path, threads, is_lost):
    path = encode(tmp_path / "v.mp4", PICTURES, bf="0", sc_threshold="0")
    with opened(path) as video:
        sound = pixels(video.frames())
    with opened(spoil(path, 35, is_lost=is_lost), threads) as video:
        shown, damaged = pixels(video.frames()), video.damaged_frames()
    assert shown.shape == sound.shape
    assert 35 in np.flatnonzero((shown != sound).any(axis=(1, 2, 3)))
    assert damaged.tolist() == list(range(19 if is_lost else 35, 45))
    assert np.array_equal(np.delete(shown, damaged, axis=0), np.delete(sound, damaged, axis=0))


@pytest.mark.parametrize("seed", range(12))
def test_no_frame_that_differs_is_called_sound(tmp_path, seed):
    path = encode(tmp_path / "v.mp4", PICTURES, **[{}, OPEN_GOP][seed % 2])
    with opened(path) as video:
        sound = pixels(video.frames())
    spoilt = np.random.default_rng(seed).integers(1, 75, 2).tolist()
    with opened(spoil(path, *spoilt, is_lost=True), threads=1 + seed % 3) as video:
        shown, damaged = pixels(video.frames()), video.damaged_frames()
    assert damaged.size and np.array_equal(np.delete(shown, damaged, axis=0), np.delete(sound, damaged, axis=0))


def flat_video(path, size, yuv, pixel_format="yuv420p", **tags):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 30, options={"qp": "0"} | tags)
        stream.width, stream.height, stream.pix_fmt = *size, pixel_format
        frame = av.VideoFrame(*size, pixel_format)
        for plane, level in zip(frame.planes, yuv, strict=True):
            np.frombuffer(plane, np.uint8 if pixel_format == "yuv420p" else np.uint16)[:] = level
        video.mux([*stream.encode(frame), *stream.encode()])
    return path


def colours(path):
    """In a sample or a page, and in an export."""
    with opened(path) as video:
        frame = next(video.frames())
    return [rgb(each, 64, 36)[18, 32].astype(int) for each in (frame, converter((64, 36))(frame))]


GREEN, AS_BT709, AS_BT601 = (30, 200, 60), (148, 84, 59), (131, 92, 63)


@pytest.mark.parametrize(
    ("size", "yuv", "tags"),
    [((1280, 720), AS_BT709, {}), ((640, 360), AS_BT601, {}), ((1280, 720), AS_BT601, {"colorspace": "smpte170m"})],
)
def test_untagged_hd_is_bt709_and_a_tag_is_believed(tmp_path, size, yuv, tags):
    np.testing.assert_allclose(colours(flat_video(tmp_path / "v.mp4", size, yuv, **tags)), [GREEN] * 2, atol=4)


def test_hdr_is_tone_mapped_and_keeps_its_highlights(tmp_path):
    tags = {"color_trc": "smpte2084", "color_primaries": "bt2020", "colorspace": "bt2020nc"}
    dark, bright, brighter = (
        colours(flat_video(tmp_path / "v.mp4", (128, 72), (level, 512, 512), "yuv420p10le", **tags))
        for level in (200, 640, 723)  # 0.7, 420 and 1,000 nits
    )
    assert np.max(dark) < 25  # read as SDR, it would be 40
    assert np.max(bright) + 10 < np.min(brighter) <= 255
