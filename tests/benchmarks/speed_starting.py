"""Cold and warm starts. Cold is the first call after an install: no bytecode, and nothing in numba's cache."""

import os
import tempfile

from tests.benchmarks.workbench import timed
from tests.commands import EXECUTABLE, SAMPLE


def measure() -> dict[str, float]:
    times = {}
    for name in ("help", "audit", "demo"):
        with tempfile.TemporaryDirectory() as scratch:
            caches = os.environ | {"PYTHONPYCACHEPREFIX": f"{scratch}/bytecode", "NUMBA_CACHE_DIR": f"{scratch}/numba"}
            caches.pop("PYTHONDONTWRITEBYTECODE", None)
            for start in ("cold", "warm"):
                call = {
                    "help": ["--help"],
                    "audit": ["audit", SAMPLE / "first-delivery" / "citadel-1"],
                    "demo": ["demo", "--home", f"{scratch}/{start}"],
                }[name]
                times[f"{name}_{start}_s"], _ = timed(EXECUTABLE, *call, env=caches)
    return times
