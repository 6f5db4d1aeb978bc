"""Audit the same sessions with NVDEC and without it: python -m tests.benchmarks.nvdec_agreement [FIRST_SEED COUNT]

The CPU leaves out the loop filter of a long video and NVDEC cannot, so their evidence differs slightly. The sessions
here are short, and are decoded as long ones are. Every other one has a fault. Exits 1 if a verdict differs.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.layouts.discovery import discover
from gamerec_platform.model.settings import ComputeSettings, Settings
from gamerec_platform.steps.declaration import AUDIT, Effort
from gamerec_platform.steps.scan import media_pass, step
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.storage import Storage
from tests.benchmarks.audit_second_engine import draw
from tests.recorder3d.session import record

SIZE = 1280, 720


def audited(folder, decoder):
    """Return the verdict with its lags, which frames a salvage proves, and how many NVDEC decoded."""
    settings = Settings(compute=ComputeSettings(decoder=decoder))
    (recording,) = discover([folder], settings, Storage(settings.storage)).recordings
    steps = InMemorySteps.of(recording, settings, effort=Effort(decoder_threads=1))
    in_this_process = patch.object(step, "scan_in_child", lambda job, *_: media_pass.scan_media(job))
    with in_this_process, patch.object(media_pass, "WHOLE_UP_TO_S", 0):
        kept = steps if steps[AUDIT].facts["is_kept"] else steps.salvaged(repair=False)
    lags = [each["lag_frames"] for each in steps.rows("stream_verdicts")]
    is_proved = np.asarray(kept[AUDIT].table("flags")["is_proved"])
    return (steps[AUDIT].facts["sync_status"], lags), is_proved, steps[EVIDENCE].facts["nvdec_frames"]


def compared(seed):
    spec = replace(draw(seed), size=SIZE, layout="engine", fps=30)
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder), spec)
        (verdict, by_cpu, _), (gpu_verdict, by_gpu, nvdec_frames) = (audited(folder, each) for each in ("cpu", "nvdec"))
    assert nvdec_frames == spec.frames, "NVDEC did not decode the depth"
    differing = np.count_nonzero(by_cpu != by_gpu)
    said = f"{seed} {spec.fault or 'sound'}: {verdict} with {by_cpu.sum()} proved; {gpu_verdict} with {by_gpu.sum()}"
    print(said, flush=True)
    return verdict != gpu_verdict, differing, spec.frames


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:] or (0, 32))
    with ProcessPoolExecutor() as pool:
        verdicts, differing, frames = np.sum(list(pool.map(compared, range(first, first + count))), axis=0)
    print(f"{verdicts} of {count} verdicts differ, and the proof of {differing} of {frames} frames")
    sys.exit(bool(verdicts))
