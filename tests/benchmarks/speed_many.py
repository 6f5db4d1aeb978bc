"""`run --no-embed` on many videos of one second, into a new home."""

import tempfile

from tests.benchmarks.workbench import FOLDER, Row, timed
from tests.commands import EXECUTABLE
from tests.panning import panning
from tests.recorder.media import write_video

FEW, MANY, FPS = 1000, 5000, 30


def videos(count):
    folder = FOLDER / f"videos-{count}"
    for number in range(count):
        if not (path := folder / f"Title {number % 20}/{number}.mp4").exists():
            capture = panning(seed=number, frames=FPS)
            write_video(path, capture.rgb, capture.fps)
    return folder


def a_session_s(count, *command):
    with tempfile.TemporaryDirectory() as home:
        flags = ("--no-embed", "--home", home) if command == ("run",) else ()
        took_s, said = timed(EXECUTABLE, *command, videos(count), "--layout", "video", *flags)
    assert f"{count} unverified" in said, said
    return took_s / count


def measure():
    few_s = a_session_s(FEW, "run")
    yield Row("a session, in a run of 1,000", few_s, at_most=0.15)
    yield Row("a session, in a run of 1,000", few_s, ("its audit", a_session_s(FEW, "audit")))
    yield Row("a session, in a run of 5,000", a_session_s(MANY, "run"), ("of 1,000", few_s), at_most=1)
