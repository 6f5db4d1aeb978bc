"""`audit --home` against 2,310 sessions. They are tiny, and their traces are replaced by drawn ones of five minutes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.ndimage import gaussian_filter1d

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.cli.auditing import find_sessions
from gamerec_platform.home.intake import register
from gamerec_platform.steps.clips.traces import footage_traces
from gamerec_platform.steps.declaration import CLIPS, Effort
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from tests.benchmarks.speed_scale import SESSIONS, SOURCE, record_all
from tests.benchmarks.workbench import FOLDER, Row, timed
from tests.commands import EXECUTABLE, SAMPLE
from tests.steps.audit.homes import make_steps

HOME, FRAMES, FPS = FOLDER / "traced-home", 9000, 30


def drawn_scan(scan, seed):
    """As in play, the picture changes most where it moves most."""
    x, y, mean, spread = gaussian_filter1d(np.random.default_rng(seed).normal(size=(4, FRAMES)), 3) * 3
    picture = {"shift_x": 3 * x, "shift_y": y, "change": 1 + 4 * np.hypot(3 * x, y), "mean": 80 + 6 * mean}
    tables = {
        "evidence_picture": pa.table(picture | {"spread": 30 + 2 * spread}),
        "clock": pa.table({"edges_s": np.arange(FRAMES + 1) / FPS}),
    }
    return replace(scan, tables={**scan.tables, **tables})


def fill():
    record_all()
    HOME.mkdir(exist_ok=True)
    (HOME / "gamerec.toml").write_text("[samples]\nat_least = 1")
    home = Home.for_run(HOME).establish()
    plan = register(home, find_sessions([str(SOURCE)], home.settings, home.storage), "default")

    def trace(seed, record):
        make_steps(steps := SessionSteps(home, record, Effort(1)), "frame_samples")
        clips = steps.output(CLIPS).read()
        traces = footage_traces(record.session_id, drawn_scan(steps.output(EVIDENCE).read(), seed))
        steps.output(CLIPS).write(replace(clips, tables={**clips.tables, "footage_traces": traces}))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(trace, range(SESSIONS), plan.records.values()))
    (HOME / "ready").touch()


def measure():
    if not (HOME / "ready").exists():
        fill()
    audit = EXECUTABLE, "audit", SAMPLE / "first-delivery"
    alone_s, _ = timed(*audit)
    against_s, _ = timed(*audit, "--home", HOME)
    yield Row("what a home of 2,310 sessions adds to an audit", against_s - alone_s, at_most=30)
