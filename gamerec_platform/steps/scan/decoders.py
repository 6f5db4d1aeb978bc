"""Scan in a child process, because a decoder can crash or hang on a bad file."""

import atexit
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from gamerec_platform.model.errors import StepError
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.store.outputs import Result

START_UP_S = 60  # allowed on top of the stall limit, for the child's imports
SHORT_FRAMES = 5_000  # after more, a new child costs little, and the logs need the memory that this one holds
# The evidence is made of small operations, which a pool of threads only slows down.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class _Decoder:
    """A process pool would not do: it has no limit on a stall, and its processes import the user's script again."""

    def __init__(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "gamerec_platform.steps.scan.child", str(theirs.fileno())]
            self._process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, pass_fds=[theirs.fileno()], env=os.environ | _ONE_THREAD
            )

    def receive(self, within_s: float) -> Any:
        if not self.pipe.poll(within_s):
            raise TimeoutError
        if isinstance(message := self.pipe.recv(), int):
            return message
        outcome, buffers = message
        return pickle.loads(outcome, buffers=[self.pipe.recv_bytes() for _ in range(buffers)])

    def stop(self) -> int:
        self._process.kill()
        self.pipe.close()
        return self._process.wait()


_idle: SimpleQueue[_Decoder] = SimpleQueue()  # Starting a child costs more than scanning a short session.


def scan_in_child(job: ScanJob, stall_s: float, on_frames: Callable[[int], None] = lambda _: None) -> Result:
    """`on_frames` hears how many more frames are done. A crash or a stall is a StepError, never a verdict."""
    try:
        decoder, may_have_died = _idle.get_nowait(), True
    except Empty:
        decoder, may_have_died = _Decoder(), False
    try:
        decoder.pipe.send(job)
        message, may_have_died = decoder.receive(stall_s + START_UP_S), False  # It answers as soon as it has a job.
        while isinstance(message, int):
            on_frames(message)
            message = decoder.receive(stall_s)
    except BaseException as error:
        status = decoder.stop()
        if isinstance(error, TimeoutError):
            raise StepError(f"{job.recording.source}: the decoder made no progress for {stall_s:g} s") from None
        if not isinstance(error, EOFError | OSError):
            raise
        if may_have_died:
            return scan_in_child(job, stall_s, on_frames)
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise StepError(f"{job.recording.source}: the decoder crashed ({cause})") from None
    if isinstance(message, Result) and message.facts["frames"] > SHORT_FRAMES:
        decoder.stop()
    else:
        _idle.put(decoder)
    if isinstance(message, Exception):
        raise message
    return message


@atexit.register
def _stop_idle_decoders() -> None:
    while not _idle.empty():
        _idle.get().stop()
