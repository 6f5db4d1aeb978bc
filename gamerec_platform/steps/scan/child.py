"""The process that decodes. Jobs come in over a pipe. Counts of frames go back, and then a result or an error."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.memory import make_room
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.scan.media_pass import scan_media

REPORT_EVERY_S = 0.2


class _Parent:
    def __init__(self, pipe: Connection) -> None:
        self.pipe, self.jobs = pipe, SimpleQueue[ScanJob]()
        self._frames, self._reported_at = 0, 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            while True:
                self.jobs.put(self.pipe.recv())
        finally:
            os._exit(1)  # The parent is gone, and a decoder that hangs must not outlive it.

    def advance(self, frames: int, now: bool = False) -> None:
        self._frames += frames
        if now or time.monotonic() - self._reported_at > REPORT_EVERY_S:
            self.pipe.send(self._frames)
            self._frames, self._reported_at = 0, time.monotonic()

    def hand_over(self, outcome: object) -> None:
        """The tables' buffers follow one by one, since a single message would copy all of them on both sides."""
        buffers: list[pickle.PickleBuffer] = []
        self.pipe.send((pickle.dumps(outcome, 5, buffer_callback=buffers.append), len(buffers)))
        make_room(sum(memoryview(buffer).nbytes for buffer in buffers))
        for buffer in buffers:
            self.pipe.send_bytes(bytes(buffer))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    parent = _Parent(Connection(int(sys.argv[1])))
    while job := parent.jobs.get():
        parent.advance(0, now=True)
        outcome: object
        try:
            outcome = scan_media(job, parent.advance)
        except OSError as error:
            outcome = OSError(error.errno, error.strerror, error.filename)
        except Exception as error:
            outcome = StepError(f"{job.recording.source}: the scan failed: {error!r}")
        parent.advance(0, now=True)
        parent.hand_over(outcome)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()
