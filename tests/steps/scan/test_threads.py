"""A scan gives the same on any number of cores, though FFmpeg's threads conceal damage differently each time."""

import pytest

from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.settings import SampleSettings, Settings
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.scan.media_pass import scan_media
from gamerec_platform.store.storage import Storage
from tests.media.files import encode, spoil
from tests.outputs.export.burned import burned
from tests.recorder.screen_layouts import clip

FRAMES = 150


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("options", [{"bf": "0"}, {"x264-params": "b-adapt=0:bframes=3"}], ids=["P", "B"])
def test_a_damaged_video_gives_the_same_tables_on_any_number_of_threads(tmp_path, options, quick):
    capture = burned("scratched", "Tiles", 1, frames=FRAMES)
    video = encode(clip(tmp_path, capture) / "clip.mp4", capture.rgb, keyframe_every=30, sc_threshold="0", **options)
    spoil(video, 30, 38, 72, 98, 107)
    (recording,) = discover([str(tmp_path)], Settings(), Storage()).recordings

    def scanned(threads):
        done = []
        tables = scan_media(ScanJob(recording, Storage(), SampleSettings(), quick, threads), done.append).tables
        assert sum(done) == FRAMES
        return tables

    alone = scanned(1)
    assert 0 < len(alone["damaged_frames"]) < FRAMES
    for threads in (2, 4, 0):
        assert [name for name, table in scanned(threads).items() if not table.equals(alone[name])] == []
