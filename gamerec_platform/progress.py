"""Progress on standard error: a bar in a terminal, and an occasional line anywhere else."""

import io
import re
import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from gamerec_platform.session import Recording

LOG_EVERY_S = 30
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A title cannot move the cursor or colour the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


class _Lines(io.TextIOBase):
    """A log cannot redraw a bar, so each state of it becomes a line."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr)
        return len(text)


class Progress:
    """Safe to use from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bar: tqdm | None = None

    def say(self, message: str) -> None:
        with self._lock:
            tqdm.write(printable(message), file=sys.stderr)

    def expect_frames(self, recordings: Iterable[Recording]) -> None:
        counts = [file.declared_frames for recording in recordings for file in recording.present("video")]
        if counts:
            pace, screen = (0.2, sys.stderr) if sys.stderr.isatty() else (LOG_EVERY_S, _Lines())
            total = sum(filter(None, counts)) if all(counts) else None
            timing: dict[str, Any] = {"mininterval": pace, "miniters": 1, "delay": pace, "smoothing": 0.1}
            self._bar = tqdm(desc="Decoding", total=total, unit=" frames", leave=False, file=screen, **timing)

    def add_frames(self, count: int) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.update(count)

    def finish_frames(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None
