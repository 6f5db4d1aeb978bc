"""The commands that decode, on 1080p60 with depth from both engines. Whole processes are timed, with warm caches."""

import json
import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.benchmarks import baselines
from tests.benchmarks.workbench import FPS, GAMES, Row, footage, timed, with_every_stream
from tests.commands import EXECUTABLE, SAMPLE

# Not multiples of 10 s, or every sample would fall on one frame of the loop, and there would be nothing to map.
MINUTE, FIVE_MINUTES, TWENTY_MINUTES, HOUR = 65, 305, 1205, 3605
BASELINE_S = {"bare": FIVE_MINUTES, "plain": 20}


@cache
def timed_baseline_s(game, baseline):
    return timed(sys.executable, baselines.__file__, baseline, footage(BASELINE_S[baseline], game=game))[0]


def baseline_s(game, seconds, baseline="bare"):
    """The footage is a loop, so a baseline takes time in proportion to the length."""
    return timed_baseline_s(game, baseline) * seconds / BASELINE_S[baseline]


@cache
def warm_up():
    """Bytecode, numba's cache and the model's files."""
    with tempfile.TemporaryDirectory() as home:
        timed(EXECUTABLE, "run", SAMPLE / "first-delivery", "--home", home)


def audit_s(game, seconds, *flags, **options):
    took_s, said = timed(EXECUTABLE, "audit", footage(seconds, game=game), *flags, **options)
    assert ("1 unverified" if flags else "1 certified") in said, said
    return took_s


def run_s(game, seconds, *flags):
    with tempfile.TemporaryDirectory() as home:
        took_s, said = timed(EXECUTABLE, "run", footage(seconds, game=game), "--home", home, *flags)
    assert "1 certified" in said, said
    return took_s


def audit():
    for game in GAMES:
        took_s = audit_s(game, FIVE_MINUTES)
        yield Row(f"{game}, 5 minutes", took_s, ("bare decode", baseline_s(game, FIVE_MINUTES)), at_most=0.9)
        every_s, _ = timed(EXECUTABLE, "audit", with_every_stream(FIVE_MINUTES, game))
        yield Row(f"{game}, with every stream", every_s, ("bare decode", baseline_s(game, FIVE_MINUTES)), at_most=1)
        yield Row(f"{game}, with every stream", every_s, ("with three", took_s), at_most=1.1)
        plain = "plain script", baseline_s(game, FIVE_MINUTES, "plain")
        yield Row(f"{game}, 5 minutes", took_s, plain, faster=2.3)


def run():
    warm_up()
    for game in GAMES:
        bare = "bare decode", baseline_s(game, TWENTY_MINUTES)
        yield Row(f"{game}, 20 minutes, to the catalog", run_s(game, TWENTY_MINUTES), bare, at_most=1.1)


def quick():
    for game in GAMES:
        for name, seconds, target in (("5 minutes", FIVE_MINUTES, 9), ("one hour", HOUR, 20)):
            bare = "bare decode", baseline_s(game, seconds)
            yield Row(f"{game}, {name}", audit_s(game, seconds, "--quick"), bare, faster=target)


def short():
    for game in GAMES:
        audited = "its audit", audit_s(game, 20)
        yield Row(f"{game}, run --no-embed on 20 s", run_s(game, 20, "--no-embed"), audited, at_most=2)


def export():
    """FFmpeg's program takes the same frames through the same scaler and the same encoder settings."""
    from gamerec_platform.outputs.export.encoder import OPTIONS

    for game in GAMES:
        with tempfile.TemporaryDirectory() as scratch:
            session, home, out = footage(FIVE_MINUTES, game=game), f"{scratch}/home", Path(scratch, "out")
            timed(EXECUTABLE, "run", session, "--no-embed", "--home", home)
            flags = "--format", "webdataset", "--size", "640x360", "--fps", 30, "--with", "duplicates"
            took_s, _ = timed(EXECUTABLE, "export", "--home", home, "--out", out, *flags)
            (exported,) = json.loads((out / "manifest.json").read_text())["sessions"]
            ffmpeg_s, _ = timed(
                shutil.which("ffmpeg") or sys.exit("This row needs the ffmpeg program."),
                *("-i", session / baselines.STREAMS[0], "-an", "-frames:v", exported["frames_in_clips"] * 30 // FPS),
                *("-vf", "fps=30,scale=640:360:flags=area", "-c:v", "libx264"),
                *(part for name, value in OPTIONS.items() for part in (f"-{name}", value)),
                f"{scratch}/plain.mp4",
            )
        yield Row(f"{game}, 5 minutes at 640×360", took_s, ("FFmpeg", ffmpeg_s), at_most=1.2)


def cores():
    """One session, on one core and then on twice as many, up to all."""
    available = sorted(os.sched_getaffinity(0))
    counts = sorted({min(2**power, len(available)) for power in range(len(available).bit_length() + 1)})
    for game in GAMES:
        times_s = [
            audit_s(game, MINUTE, preexec_fn=lambda count=count: os.sched_setaffinity(0, available[:count]))
            for count in counts
        ]
        for count, took_s in zip(counts[1:], times_s[1:], strict=True):
            yield Row(f"{game}, audit of 65 s on {count} cores", took_s, ("on one", times_s[0]))


ROWS = audit, run, quick, short, export, cores
