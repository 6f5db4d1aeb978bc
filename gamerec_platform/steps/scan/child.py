"""The process that decodes. Jobs come in on standard input; counts of frames, then a result or an error, go out."""

import os
import pickle
import signal
import sys
import threading
import time
from queue import SimpleQueue

from gamerec_platform.model.errors import StepError
from gamerec_platform.steps.scan.job import ScanJob
from gamerec_platform.steps.scan.media_pass import scan_media

REPORT_EVERY_S = 0.2


class _Parent:
    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing a library prints gets into the pipe
        self._frames, self._reported_at = 0, 0.0
        self.jobs: SimpleQueue[ScanJob] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            while True:
                self.jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(1)  # the parent is gone, and a decoder that hangs must not outlive it

    def send(self, message: object) -> None:
        try:
            pickle.dump(message, self._pipe)
            self._pipe.flush()
        except BrokenPipeError:
            os._exit(1)

    def advance(self, frames: int, now: bool = False) -> None:
        self._frames += frames
        if now or time.monotonic() - self._reported_at > REPORT_EVERY_S:
            self.send(self._frames)
            self._frames, self._reported_at = 0, time.monotonic()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    parent = _Parent()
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
        parent.send(outcome)


if __name__ == "__main__":
    main()
