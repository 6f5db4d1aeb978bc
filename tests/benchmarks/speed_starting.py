"""Cold and warm starts. Cold is without bytecode, as after an install that compiles none."""

import os
import tempfile

from tests.benchmarks.workbench import Row, timed
from tests.commands import EXECUTABLE, SAMPLE


def measure():
    for name, call in {"--help": ["--help"], "audit": ["audit", SAMPLE / "first-delivery" / "citadel-1"]}.items():
        with tempfile.TemporaryDirectory() as scratch:
            cold_s, _ = timed(EXECUTABLE, *call, env=os.environ | {"PYTHONPYCACHEPREFIX": scratch})
        yield Row(f"{name}, cold", cold_s)
        yield Row(f"{name}, warm", timed(EXECUTABLE, *call)[0], at_most=0.5 if name == "--help" else None)
    with tempfile.TemporaryDirectory() as scratch:  # the first demo after `make setup`: numba has compiled nothing
        fresh = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/numba"}
        yield Row("the first demo", timed(EXECUTABLE, "demo", "--home", f"{scratch}/home", env=fresh)[0])
