"""Peak memory of `gamerec audit` on 30 minutes of 1080p60, against 3."""

import subprocess
import time
from contextlib import suppress

import psutil

from tests.benchmarks.workbench import footage
from tests.commands import EXECUTABLE


def peak_mb(session):
    """Of the command and its decoder together, resident, read every 20 ms."""
    process, peak = psutil.Popen([EXECUTABLE, "audit", session], stdout=subprocess.DEVNULL), 0
    family = [process]
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family += process.children() if len(family) == 1 else []
            peak = max(peak, sum(each.memory_info().rss for each in family if each.is_running()))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1e6


def measure() -> dict[str, float]:
    short, long = peak_mb(footage(180)), peak_mb(footage(1800))
    return {"3_minutes_mb": short, "30_minutes_mb": long, "ratio": long / short}
