"""Cold and warm starts. Cold is without bytecode, as after an install that compiles none."""

import os
import tempfile

from tests.benchmarks.workbench import timed
from tests.commands import EXECUTABLE, SAMPLE


def measure() -> dict[str, float]:
    times = {}
    for name, call in {"help": ["--help"], "audit": ["audit", SAMPLE / "first-delivery" / "citadel-1"]}.items():
        with tempfile.TemporaryDirectory() as scratch:
            times[f"{name}_cold_s"], _ = timed(EXECUTABLE, *call, env=os.environ | {"PYTHONPYCACHEPREFIX": scratch})
        times[f"{name}_warm_s"], _ = timed(EXECUTABLE, *call)
    with tempfile.TemporaryDirectory() as scratch:  # the first demo after `make setup`: numba has compiled nothing
        fresh = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/numba"}
        times["first_demo_s"], _ = timed(EXECUTABLE, "demo", "--home", f"{scratch}/home", env=fresh)
    return times
