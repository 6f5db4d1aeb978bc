"""`audit --home` against 2,310 sessions. They are tiny, and their traces are replaced by drawn ones of five minutes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.ndimage import gaussian_filter1d

from gamerec_platform.steps.clips.traces import footage_traces
from gamerec_platform.steps.declaration import CLIPS
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.outputs import Result
from tests.benchmarks.large_home import large_home, session_id
from tests.benchmarks.workbench import Row, timed
from tests.commands import EXECUTABLE, SAMPLE

SESSIONS, FRAMES, FPS = 2310, 9000, 30


def drawn_scan(scan, seed):
    """As in play, the picture changes most where it moves most."""
    x, y, mean, spread = gaussian_filter1d(np.random.default_rng(seed).normal(size=(4, FRAMES)), 3) * 3
    picture = {"shift_x": 3 * x, "shift_y": y, "change": 1 + 4 * np.hypot(3 * x, y), "mean": 80 + 6 * mean}
    tables = {
        "evidence_picture": pa.table(picture | {"spread": 30 + 2 * spread}),
        "clock": pa.table({"edges_s": np.arange(FRAMES + 1) / FPS}),
    }
    return replace(scan, tables={**scan.tables, **tables})


def drawn_traces(number, original):
    traces = footage_traces(session_id(number), drawn_scan(original[EVIDENCE], number))
    return {CLIPS: Result({"footage_traces": traces})}


def measure():
    home = large_home(SESSIONS, "traced", drawn_traces).home
    audit = EXECUTABLE, "audit", SAMPLE / "first-delivery"
    alone_s, _ = timed(*audit)
    against_s, _ = timed(*audit, "--home", home)
    yield Row("what a home of 2,310 sessions adds to an audit", against_s - alone_s, at_most=30)
