"""Run scans in child processes, because a decoder can crash or hang on a bad file."""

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

from gamerec_platform.errors import StepError
from gamerec_platform.scan.job import ScanJob
from gamerec_platform.store.outputs import Result

START_UP_S = 60  # allowed on top of the stall limit, for the child's imports
SHORT_FRAMES = 5_000  # after more, a new child costs little, and the logs need the memory that this one holds
# The evidence is made of small operations, which a pool of threads only slows down.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class _Child:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gamerec_platform.scan.child"],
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
    child = _take_child()
    try:
        child.send(job)
        message = child.messages.get(timeout=stall_s + START_UP_S)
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
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise StepError(f"{job.recording.source}: the decoder crashed ({cause})")
    if isinstance(message, Result) and message.facts["frames"] > SHORT_FRAMES:
        child.stop()
    else:
        _idle.put(child)
    if isinstance(message, Exception):
        raise message
    return message


def _take_child() -> _Child:
    with suppress(Empty):
        while (child := _idle.get_nowait()).process.poll() is not None:
            child.stop()
        return child
    return _Child()


@atexit.register
def _stop_idle_children() -> None:
    while not _idle.empty():
        _idle.get().stop()
