"""`audit`, `audit --quick` and `run` on five minutes of 1080p60, beside a bare decode and a plain script."""

import sys
import tempfile

from tests.benchmarks import baselines
from tests.benchmarks.workbench import footage, timed
from tests.commands import EXECUTABLE, SAMPLE

SECONDS = 305  # at 300, every sample would fall on one frame of the loop, and there would be nothing to embed or map
PLAIN_SECONDS = 30  # the plain script's time is in proportion to the length


def measure() -> dict[str, float]:
    """Whole processes with their start-up. Bytecode, numba's cache and the model's files are warm."""
    session = footage(SECONDS)
    with tempfile.TemporaryDirectory() as scratch:
        timed(
            EXECUTABLE,
            "run",
            SAMPLE / "first-delivery" / "citadel-1",
            SAMPLE / "first-delivery" / "techbase-1",
            "--home",
            f"{scratch}/warm-up",
        )
        audit_s, verdict = timed(EXECUTABLE, "audit", session)
        bare_s, _ = timed(sys.executable, baselines.__file__, "bare", session)
        run_s, _ = timed(EXECUTABLE, "run", session, "--home", f"{scratch}/home")
    quick_s, _ = timed(EXECUTABLE, "audit", session, "--quick")
    plain_s, _ = timed(sys.executable, baselines.__file__, "plain", footage(PLAIN_SECONDS))
    plain_s *= SECONDS / PLAIN_SECONDS
    assert "1 certified" in verdict
    return {
        "bare_decode_s": bare_s,
        "plain_script_s": plain_s,
        "audit_s": audit_s,
        "quick_s": quick_s,
        "run_s": run_s,
        "audit_over_decode": audit_s / bare_s,
        "run_over_decode": run_s / bare_s,
        "plain_script_over_audit": plain_s / audit_s,
        "decode_over_quick": bare_s / quick_s,
    }
