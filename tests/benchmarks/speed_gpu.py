"""The audit with NVDEC, beside a bare NVDEC decode and beside the audit without it. It needs an NVIDIA GPU."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from tests.benchmarks import baselines
from tests.benchmarks.workbench import FOLDER, FPS, RENDERED_S, Row, footage, timed
from tests.commands import EXECUTABLE
from tests.recorder.make_benchmark import loop
from tests.recorder.media import write_json

SECONDS = 65
CORES = sorted(os.sched_getaffinity(0))
WATCH = "nvidia-smi", "--query-gpu=utilization.decoder", "--format=csv,noheader,nounits", "--loop-ms=200", "--id=0"


def in_hevc():
    """The second engine's footage, with its picture in HEVC too."""
    if not (folder := FOLDER / f"second-hevc-{SECONDS}s").exists():
        rendered = footage(RENDERED_S, game="second")
        shutil.rmtree(draft := FOLDER / "hevc-draft", ignore_errors=True)
        picture = shutil.copytree(rendered, draft) / baselines.STREAMS[0]
        with av.open(picture, "w") as out:
            options = {"preset": "superfast", "x265-params": f"log-level=none:crf=17:keyint={2 * FPS}"}
            stream = out.add_stream("libx265", FPS, options=options, width=1920, height=1080)
            for frame in baselines.frames(rendered / baselines.STREAMS[0]):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")))
            out.mux(stream.encode())
        loop(draft, SECONDS // RENDERED_S)
        draft.rename(folder)
    return folder


def copies(session, count, folder):
    manifest = json.loads((session / "session.json").read_text())
    for name in (f"copy-{number}" for number in range(count)):
        shutil.copytree(session, folder / name, copy_function=os.link, ignore=shutil.ignore_patterns("session.json"))
        write_json(folder / name / "session.json", manifest | {"session_uuid": name})
    return sorted(folder.iterdir())


@contextmanager
def watching():
    """Yield a list that is then filled with the share of the time for which NVDEC was busy, five times a second."""
    with subprocess.Popen(WATCH, stdout=subprocess.PIPE) as watch:
        try:
            yield (percents := [])
        finally:
            watch.terminate()
        percents += map(int, watch.stdout.read().split())


def compared(name, session, count, cores):
    pinned = "taskset", "--cpu-list", ",".join(map(str, cores))
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch, ThreadPoolExecutor(count) as pool:
        sessions = copies(session, count, delivery := Path(scratch, "delivery"))
        (config := Path(scratch, "nvdec.toml")).write_text('[compute]\ndecoder = "nvdec"')
        with watching() as busy:
            gpu_s, said = timed(*pinned, EXECUTABLE, "audit", delivery, "--config", config)
        cpu_s, said_without = timed(*pinned, EXECUTABLE, "audit", delivery)
        bare = *pinned, sys.executable, baselines.__file__, "nvdec"
        bare_s = max(pool.map(lambda each: timed(*bare, each)[0], sessions))
    assert "by NVDEC" in said and "NVDEC" not in said_without, said
    assert f"{count} certified" in said and f"{count} certified" in said_without, said
    work = f"{name}, {count} × {SECONDS} s on {len(cores)} cores"
    yield Row(work, gpu_s, ("bare NVDEC decode", bare_s))
    yield Row(work, gpu_s, ("without NVDEC", cpu_s), faster=1)
    yield Row("NVDEC is busy for, as a median", np.median(busy), unit="%")


def measure():
    if not shutil.which("nvidia-smi"):
        yield "not measured: this machine has no NVIDIA GPU"
        return
    for name, session in (("H.264 picture", footage(SECONDS, game="second")), ("HEVC picture", in_hevc())):
        for count, cores in ((1, CORES[:2]), (len(CORES) // 2, CORES)):
            yield from compared(name, session, count, cores)
