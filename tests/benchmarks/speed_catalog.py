"""A per-title query on a simulated catalog of 20 titles and 231 sessions."""

import tempfile
import time
from pathlib import Path

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.settings import MotionSettings
from tests.benchmarks.workbench import Row
from tests.simulated import NEW, simulate


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        catalog = Path(scratch) / "catalog.duckdb"
        build_catalog(catalog, simulate(Path(scratch), titles=20, sessions=231, samples=63_000), MotionSettings())
        began = time.perf_counter()
        with open_catalog(catalog) as db:
            rows = db.execute("from title_stats where release = ?", [NEW]).fetchall()
            answered = time.perf_counter()
    assert len(rows) == 20
    yield Row("a per-title query, with the opening", answered - began, at_most=0.1)
