"""Peak memory of `gamerec audit` on 30 minutes at 60 fps, against 3.

What grows with the length does not depend on the size of the picture, so a small one shows it more clearly, and sooner.
"""

import subprocess
import time
from contextlib import suppress

import psutil

from tests.benchmarks.workbench import Row, footage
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


def measure():
    short, long = (peak_mb(footage(seconds, (320, 180))) for seconds in (180, 1800))
    yield Row("peak of audit, 30 minutes", long, ("3 minutes", short), "MB", at_most=1.3)
    yield Row("peak of audit, 65 s of 1080p60", peak_mb(footage(65)), unit="MB", at_most=1000)
