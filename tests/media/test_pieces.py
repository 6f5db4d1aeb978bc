"""A large video is decoded in pieces, side by side, and gives what one decoder gives."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gamerec_platform.media import units, video
from gamerec_platform.media.images import luma
from gamerec_platform.media.survey import Survey
from tests.media.files import encode, hide_start, joined, remux, spoil, store_turned
from tests.media.test_video import OPEN_GOP, PICTURES, opened

X265 = {"codec": "libx265", "x265-params": "open-gop=1:scenecut=0:min-keyint=15:log-level=none"}
EXACT = (0, 14, 29, 30, 44, 74)


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr(video, "LARGE_PIXELS", 1)
    monkeypatch.setattr(units, "SHORTEST_PIECE", 10)
    monkeypatch.setattr(units, "LONGEST_PIECE", 40)


class CountingPool(ThreadPoolExecutor):
    pieces = 0

    def submit(self, *work):
        self.pieces += 1
        return super().submit(*work)


def surveyed(path, is_rough=False, threads=3):
    """Each frame's number, picture and exact picture; the damaged frames; and the number of pieces."""

    def keep(number, shown, exact):
        return number, luma(shown).copy(), exact and luma(exact).copy()

    with opened(path) as file, CountingPool(threads) as pool:
        kept = list(file.survey(Survey(keep, EXACT, is_rough, pool, threads), 0))
        assert len(kept) == len(file.timestamps())
        return kept, file.damaged_frames().tolist(), pool.pieces


def whole(path):
    with opened(path) as file:
        return [luma(frame).copy() for frame in file.frames()], file.damaged_frames().tolist()


FILES = {
    "h264": lambda folder: encode(folder / "v.mp4", PICTURES),
    "h264 in a transport stream": lambda folder: encode(folder / "v.ts", PICTURES),
    "hevc with open groups": lambda folder: encode(folder / "v.mkv", PICTURES, **X265),
    "raw hevc": lambda folder: encode(folder / "v.hevc", PICTURES, **X265),
    "trimmed": lambda folder: hide_start(encode(folder / "v.mp4", PICTURES), 7),
    "turned": lambda folder: store_turned(folder / "v.mp4", PICTURES, 90, mirrored=True),
    "of two sizes": lambda folder: joined(folder / "v.ts", PICTURES[:45], PICTURES[45:, :64, :96]),
}


@pytest.mark.parametrize("kind", FILES)
def test_pieces_give_the_pictures_of_one_decoder(tmp_path, kind):
    pictures, _ = whole(path := FILES[kind](tmp_path))
    kept, damaged, pieces = surveyed(path)
    assert pieces >= 3 and not damaged
    assert [number for number, *_ in kept] == list(range(len(pictures)))
    assert all(np.array_equal(shown, picture) for (_, shown, _), picture in zip(kept, pictures, strict=True))


@pytest.mark.parametrize("options", [{"keyframe_every": 250, "sc_threshold": "0"}, OPEN_GOP], ids=["rare", "open"])
def test_a_video_without_a_place_to_cut_is_decoded_whole(tmp_path, options):
    pictures, _ = whole(path := encode(tmp_path / "v.mp4", PICTURES, **options))
    kept, damaged, pieces = surveyed(path, is_rough=True)
    assert (pieces, damaged) == (0, [])
    assert np.array_equal([shown for _, shown, _ in kept], pictures)


@pytest.mark.parametrize("kind", ["h264", "raw hevc"])
def test_a_rough_survey_keeps_the_samples_exact_with_any_number_of_threads(tmp_path, kind):
    pictures, _ = whole(path := FILES[kind](tmp_path))
    (kept, *_), (alone, *_) = (surveyed(path, is_rough=True, threads=threads) for threads in (3, 1))
    assert [number for number, _, exact in kept if exact is not None] == list(EXACT)
    assert all(np.array_equal(kept[number][2], pictures[number]) for number in EXACT)
    rough = np.array([shown for _, shown, _ in kept])
    assert 0 < np.abs(rough.astype(int) - pictures).mean() < 2
    assert np.array_equal(rough, [shown for _, shown, _ in alone])


@pytest.mark.parametrize("is_rough", [False, True])
@pytest.mark.parametrize("is_lost", [False, True])
@pytest.mark.parametrize("frame", [20, 30, 44, 74])
def test_damage_is_seen_in_any_piece_and_moves_no_frame(tmp_path, frame, is_lost, is_rough):
    sound, _ = whole(path := encode(tmp_path / "v.mp4", PICTURES, bf="0", sc_threshold="0"))
    kept, damaged, _ = surveyed(spoil(path, frame, is_lost=is_lost), is_rough)
    assert len(kept) == 75 and set(range(frame, frame // 15 * 15 + 15)) <= set(damaged) and len(damaged) <= 32
    for number in sorted(set(range(75)) - set(damaged)):
        assert kept[number][0] == number and np.abs(kept[number][1].astype(int) - sound[number]).mean() < 2


@pytest.mark.parametrize(("keyframe_every", "threads", "has_raced"), [(15, 3, False), (250, 3, True), (250, 1, False)])
def test_only_damage_in_a_decoder_with_threads_is_a_race(tmp_path, keyframe_every, threads, has_raced):
    path = spoil(encode(tmp_path / "v.mp4", PICTURES, keyframe_every=keyframe_every, bf="0", sc_threshold="0"), 20)
    with opened(path, threads) as file, ThreadPoolExecutor(threads) as pool:
        list(file.survey(Survey(lambda *_: None, (), False, pool, threads), 0))
        assert file.damaged_frames().size and file.has_raced == has_raced


def test_a_false_keyframe_is_no_place_to_cut(tmp_path):
    def all_marked(packets):
        for packet in packets:
            packet.is_keyframe = True
        return packets

    pictures, _ = whole(path := encode(tmp_path / "v.mp4", PICTURES))
    kept, damaged, _ = surveyed(remux(path, all_marked, tmp_path / "marked.mkv"))
    assert not damaged and np.array_equal([shown for _, shown, _ in kept], pictures)
