"""The scan as a step. It runs in a child process, because a decoder can crash or hang on a bad file."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.recording import MEDIA_STREAMS
from gamerec_platform.steps import Inputs, Product, Step
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES
from gamerec_platform.store.outputs import Result

START_UP_S = 60  # allowed on top of the stall limit, for the child's imports
SHORT_FRAMES = 5_000  # after more, a new child costs little, and the logs need the memory that this one holds
# The evidence is made of small operations, which a pool of threads only slows down.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gamerec_platform.steps.scan.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )
        self.messages: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.messages.put(pickle.load(pipe))
        self.messages.put(None)

    def send(self, job: ScanJob) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # the listener reports a child that has died
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()

    def stop(self) -> int:
        self.process.kill()
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait()


_idle: SimpleQueue[_Child] = SimpleQueue()  # starting a child costs more than scanning a short session


def scan_in_child(job: ScanJob, stall_s: float, on_frames: Callable[[int], None] = lambda _: None) -> Result:
    """`on_frames` hears how many more frames are done. A crash or a stall is a StepError, never a verdict."""
    try:
        child, has_waited = _idle.get_nowait(), True
    except Empty:
        child, has_waited = _Child(), False
    try:
        child.send(job)
        message = child.messages.get(timeout=stall_s + START_UP_S)
        has_died_waiting = has_waited and message is None  # a child answers as soon as it has a job
        while isinstance(message, int):
            on_frames(message)
            message = child.messages.get(timeout=stall_s)
    except BaseException as error:
        child.stop()
        if isinstance(error, Empty):
            raise StepError(f"{job.recording.source}: the decoder made no progress for {stall_s:g} s") from None
        raise
    if message is None:
        status = child.stop()
        if has_died_waiting:
            return scan_in_child(job, stall_s, on_frames)
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise StepError(f"{job.recording.source}: the decoder crashed ({cause})")
    if isinstance(message, Result) and message.facts["frames"] > SHORT_FRAMES:
        child.stop()
    else:
        _idle.put(child)
    if isinstance(message, Exception):
        raise message
    return message


@atexit.register
def _stop_idle_children() -> None:
    while not _idle.empty():
        _idle.get().stop()


# One decode gives three outputs. Each has its own version, and one that is wanted alone costs no full decode.
INDEX_TABLES = ("keyframes", "media_files", "clock")


def _media(inputs: Inputs) -> object:
    recording = inputs.recording
    files = [(f.path, f.stream, f.size_bytes, f.version) for f in recording.present(*MEDIA_STREAMS)]
    if inputs.settings.mapping is None:
        return files
    # What a video says of itself, a mapping says of images and of depth.
    return files, recording.model_dump(include={"fps", "depth", "depth_values", "picture_format"})


def _run(inputs: Inputs) -> Result:
    wanted, index = inputs.wanted, inputs[KEYFRAME_INDEX]
    job = ScanJob(
        inputs.recording,
        inputs.home.storage,
        inputs.settings.samples if RAW_SAMPLES in wanted else None,
        inputs.record.quick,
        inputs.effort.decoder_threads,
        takes_evidence=EVIDENCE in wanted,
        index=index.read(INDEX_TABLES) if [*wanted] == [RAW_SAMPLES] else None,
    )
    scan = scan_in_child(job, inputs.home.settings.scan.stall_s, inputs.effort.on_frames)
    evidence = {name: table for name, table in scan.tables.items() if name not in ("keyframes", "raw_samples")}
    sides = {
        KEYFRAME_INDEX: Result({name: scan.tables[name] for name in INDEX_TABLES}, scan.facts),
        RAW_SAMPLES: Result({"raw_samples": scan.tables["raw_samples"]}),
    }
    return Result(evidence, scan.facts, sides)


STEP = Step(
    name=EVIDENCE,
    version=4,
    description="One streaming decode of picture and depth: hashes, timestamps, evidence, keyframes and samples.",
    settings=lambda inputs: (_media(inputs), inputs.record.quick),
    sides=(
        Product(KEYFRAME_INDEX, 2, _media),
        Product(RAW_SAMPLES, 2, lambda inputs: (_media(inputs), inputs.settings.samples)),
    ),
    reads_source=True,
    run=_run,
    previews=lambda output: {"files": output.table("media_files", ["path", "frames", "fault"])},
)
