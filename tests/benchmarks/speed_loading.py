"""Shuffled windows with their pose and actions, beside PyAV reading the same pictures from a plain file."""

import tarfile
import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np

from gamerec_platform import ClipDataset
from tests.benchmarks.workbench import FOLDER, Row
from tests.commands import gamerec
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec

FPS, STRIDE, ROUNDS = 16, 16, 3
SPEC = Spec("loading", 3, "first", "terrain", 90, 30, 30, size=(640, 360))


def plain_window(video: Path, first: int, rows: int) -> np.ndarray:
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        container.seek(first * av.time_base // FPS)
        frames = (frame for frame in container.decode(video=0) if frame.time > (first - 0.5) / FPS)
        scaler = av.video.reformatter.VideoReformatter()
        return np.stack(
            [scaler.reformat(each, format="rgb24", threads=1).to_ndarray() for each in islice(frames, rows)]
        )


def _compare(out: Path, rows: int) -> Row:
    """Both sides run on one thread, and are timed by CPU time."""
    windows, places = ClipDataset(out, rows=rows, stride=STRIDE), []
    for video in sorted(out.glob("plain/*.mp4")):
        with av.open(video) as container:
            places += [(video, first) for first in range(0, container.streams.video[0].frames - rows + 1, STRIDE)]
    assert np.array_equal(windows[1]["pictures"].permute(0, 2, 3, 1), plain_window(*places[1], rows))
    times_s = np.zeros((ROUNDS, 2))
    for epoch in range(ROUNDS):
        for place in windows.order(epoch):
            for side, read in enumerate((windows.__getitem__, lambda place: plain_window(*places[place], rows))):
                began = time.process_time()
                read(place)
                times_s[epoch, side] += time.process_time() - began
    ours, plain = len(windows) * rows / times_s.min(axis=0)
    return Row(f"windows of {rows} rows at 640×360", ours, ("PyAV", plain), "fps", at_least=0.8)


def measure():
    if not (FOLDER / SPEC.name / "session.json").exists():
        record(FOLDER, SPEC, crf=17)
    with tempfile.TemporaryDirectory() as scratch:
        home, out = Path(scratch) / "home", Path(scratch) / "out"
        gamerec("run", FOLDER / SPEC.name, "--no-embed", "--home", home, status=0)
        gamerec(
            "export", "--whole-stretches", "--with", "duplicates", "--fps", FPS, "--out", out, "--home", home, status=0
        )
        for shard in out.glob("train/*.tar"):
            with tarfile.open(shard) as tar:
                tar.extractall(out / "plain", filter="data")
        return [_compare(out, rows) for rows in (81, 16)]
