"""NVDEC gives the CPU's pictures, and is given nothing whose damage it would hide."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import av
import numpy as np
import pytest

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.media import nvdec, units, video
from gamerec_platform.media.depth import depth_values
from gamerec_platform.media.images import rgb
from gamerec_platform.media.survey import Survey
from gamerec_platform.model.settings import Settings
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.storage import Storage
from tests.commands import gamerec
from tests.media.files import encode, hide_start, spoil
from tests.media.test_pieces import EXACT, X265
from tests.media.test_video import PICTURES, opened
from tests.panning import panning
from tests.recorder.engine_layout import engine

LARGE_ENOUGH = PICTURES.repeat(3, axis=1).repeat(3, axis=2)  # NVDEC takes no side under 144 pixels.
TEN_BIT = X265 | {"pixel_format": "yuv420p10le"}
FULL_RANGE = {"x265-params": X265["x265-params"] + ":range=full"}


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr(video, "LARGE_PIXELS", 1)
    monkeypatch.setattr(units, "SHORTEST_PIECE", 10)


class Seen(NamedTuple):
    values: list[bytes]
    samples: list[bytes]
    damaged: list[int]


def surveyed(path, may_use_nvdec, threads=2):
    """Return what was seen, and how many frames NVDEC decoded."""

    def keep(number, shown, exact):
        return depth_values(shown, path.name).tobytes(), exact and rgb(exact, 96, 54).tobytes()

    with opened(path) as file, ThreadPoolExecutor(threads) as pool:
        kept = list(file.survey(Survey(keep, EXACT, False, pool, threads, may_use_nvdec), 0))
        return Seen(*map(list, zip(*kept, strict=True)), file.damaged_frames().tolist()), file.nvdec_frames


def one_after_another(path, *forms):
    path.write_bytes(b"".join(encode(path, pictures, **options).read_bytes() for pictures, options in forms))
    return path


FILES = {
    "8 bits": lambda folder: encode(folder / "v.mp4", LARGE_ENOUGH, **X265),
    "8 bits, full range": lambda folder: encode(folder / "v.mkv", LARGE_ENOUGH, **X265 | FULL_RANGE),
    "10 bits, raw": lambda folder: encode(folder / "v.hevc", LARGE_ENOUGH, **TEN_BIT),
    "10 bits, full range": lambda folder: encode(folder / "v.hevc", LARGE_ENOUGH, **TEN_BIT | FULL_RANGE),
    "cropped": lambda folder: encode(folder / "v.mp4", LARGE_ENOUGH[:, :-6, :-10], **X265),
    "trimmed": lambda folder: hide_start(encode(folder / "v.mp4", LARGE_ENOUGH, **X265), 7),
    "turned": lambda folder: encode(folder / "v.mp4", LARGE_ENOUGH, turn=(90, True), **TEN_BIT),
    "of two sizes": lambda folder: one_after_another(
        folder / "v.hevc", (LARGE_ENOUGH[:45], TEN_BIT), (LARGE_ENOUGH[45:, :160, :192], TEN_BIT)
    ),
}
ODD_FILES = {
    "grey": lambda folder: encode(folder / "v.hevc", LARGE_ENOUGH, pixel_format="gray10le", **X265),
    "4:2:2": lambda folder: encode(folder / "v.hevc", LARGE_ENOUGH, pixel_format="yuv422p10le", **X265),
    "4:4:4": lambda folder: encode(folder / "v.hevc", LARGE_ENOUGH, pixel_format="yuv444p10le", **X265),
    "12 bits": lambda folder: encode(folder / "v.hevc", LARGE_ENOUGH, pixel_format="yuv420p12le", **X265),
    "too small": lambda folder: encode(folder / "v.hevc", PICTURES[:, :64, :64], **X265),
    "of two depths": lambda folder: one_after_another(
        folder / "v.hevc", (LARGE_ENOUGH[:45], X265), (LARGE_ENOUGH[45:], TEN_BIT)
    ),
    "with a lost picture": lambda folder: spoil(encode(folder / "v.mp4", LARGE_ENOUGH, **X265), 20, is_lost=True),
}


@pytest.mark.gpu
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", FILES)
def test_nvdec_decodes_all_of_a_usual_file_to_the_values_and_samples_of_the_cpu(tmp_path, kind, threads):
    by_cpu, none = surveyed(path := FILES[kind](tmp_path), may_use_nvdec=False)
    assert none == 0 and len(set(by_cpu.values)) > 60
    assert surveyed(path, True, threads) == (by_cpu, len(by_cpu.values))


@pytest.mark.parametrize("kind", ODD_FILES)
def test_an_unusual_file_gives_what_the_cpu_gives_with_a_gpu_or_without(tmp_path, kind):
    path = ODD_FILES[kind](tmp_path)
    assert surveyed(path, True)[0] == surveyed(path, False)[0]


@pytest.mark.gpu
def test_h264_stays_on_the_cpu_since_nvdec_would_hide_its_damage(tmp_path, monkeypatch):
    path = spoil(encode(tmp_path / "v.mp4", LARGE_ENOUGH, bf="0", sc_threshold="0"), 20)
    seen, nvdec_frames = surveyed(path, True)
    assert (seen.damaged, nvdec_frames) == (list(range(20, 30)), 0)
    monkeypatch.setattr(nvdec, "CODECS", ("h264",))
    assert not surveyed(path, True)[0].damaged


def test_ten_bits_as_nvdec_stores_them_are_read_as_their_codes():
    codes = np.arange(1024, dtype=np.uint16).reshape(32, 32)
    planar = av.VideoFrame.from_ndarray(np.vstack([codes, np.full((16, 32), 512, np.uint16)]), "yuv420p10le")
    assert np.array_equal(depth_values(planar.reformat(format="p010le"), "depth.hevc"), codes)


@pytest.mark.gpu
def test_a_short_session_is_scanned_on_nvdec_by_default_to_the_very_same_evidence(tmp_path):
    engine(tmp_path, panning("large", frames=240, size=(1280, 720)))
    (recording,) = discover([str(tmp_path)], Settings(), Storage(Settings().storage)).recordings
    by_default, by_cpu = (
        InMemorySteps.of(recording, settings)[EVIDENCE]
        for settings in (Settings(), Settings(compute={"device": "cpu"}))
    )
    assert (by_default.facts["nvdec_frames"], by_cpu.facts["nvdec_frames"]) == (240, 0)
    assert {name: str(table.to_pydict()) for name, table in by_default.tables.items()} == {
        name: str(table.to_pydict()) for name, table in by_cpu.tables.items()
    }


def test_one_who_asks_for_nvdec_is_told_once_where_it_is_not_used(delivery, tmp_path):
    (config := tmp_path / "nvdec.toml").write_text('[compute]\ndecoder = "nvdec"')
    assert gamerec("audit", delivery, "--config", config).err.count("was decoded on the CPU") == 1
    assert "NVDEC" not in gamerec("audit", delivery).err
