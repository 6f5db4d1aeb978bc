"""Peak memory of `gamerec run --no-embed` on two hours at 60 fps with a 1,000 Hz mouse, beside 4.5 minutes.

What grows with the length does not depend on the size of the picture, so a small one shows it sooner.
"""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import psutil

from tests.benchmarks.workbench import FOLDER, RENDERED_S, Row, footage
from tests.commands import EXECUTABLE
from tests.recorder.make_benchmark import FPS, FRAMES, loop
from tests.recorder.media import write_jsonl
from tests.recorder3d.layouts import stamp

SIZE = (160, 90)
MOUSE_HZ = 1000
SHORT_S, LONG_S = 270, 7200


def with_fast_mouse(seconds):
    """Looped footage whose mouse reports its moves at every tick."""
    folder, draft = FOLDER / f"mouse-{MOUSE_HZ}hz-{seconds}s", FOLDER / "mouse-draft"
    if not folder.exists():
        shutil.rmtree(draft, ignore_errors=True)
        log = shutil.copytree(footage(RENDERED_S, SIZE, "second"), draft) / "telemetry/input.jsonl"
        write_jsonl(log, _at_every_tick([json.loads(line) for line in log.read_text().splitlines()]))
        loop(draft, seconds // RENDERED_S)
        draft.rename(folder)
    return folder


def _at_every_tick(events):
    moves = np.array([[event[name] for name in ("frame", "dx", "dy")] for event in events if "dx" in event])
    ticks = np.arange(RENDERED_S * MOUSE_HZ + 1) * FPS / MOUSE_HZ
    travelled = (np.append(0, np.bincount(moves[:, 0], counts, FRAMES).cumsum()) for counts in moves.T[1:])
    across, down = (np.diff(np.interp(ticks, np.arange(FRAMES + 1), each).round()).astype(int) for each in travelled)
    reports = [
        stamp(at, FPS) | {"type": "mouse_move", "dx": dx, "dy": dy}
        for at, dx, dy in zip(ticks[:-1].tolist(), across.tolist(), down.tolist(), strict=True)
    ]
    return sorted([*(event for event in events if "dx" not in event), *reports], key=lambda event: event["qpc"])


def peak_mb(*arguments):
    """Of the command and its decoder together, resident, read every 20 ms."""
    process, peak = psutil.Popen([EXECUTABLE, *map(str, arguments)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1e6


def peak_of_run_mb(seconds):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch) / "home"
        peak = peak_mb("run", with_fast_mouse(seconds), "--home", home, "--no-embed")
        # A session that is not kept gets no tables, and would take less.
        with duckdb.connect(home / "catalog.duckdb", read_only=True) as db:
            [(moves,)] = db.sql("select count(*) from input_events where type = 'mouse_move'").fetchall()
        assert moves == seconds * MOUSE_HZ
    return peak


def measure():
    short, long = peak_of_run_mb(SHORT_S), peak_of_run_mb(LONG_S)
    yield Row("peak of run, two hours of a 1,000 Hz mouse", long, unit="MB", at_most=1000)
    yield Row("the same, beside a short session", long, ("4.5 minutes", short), "MB")
    yield Row("peak of audit, 65 s of 1080p60", peak_mb("audit", footage(65, game="second")), unit="MB", at_most=1000)
