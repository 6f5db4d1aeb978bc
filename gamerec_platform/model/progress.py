"""Progress on standard error: a bar in a terminal, and an occasional line anywhere else."""

import io
import re
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any

from tqdm import tqdm

from gamerec_platform.model.recording import RecordingInfo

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
        self._frames: tqdm | None = None
        self._images: tqdm | None = None
        self._shows_images = False
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        with self._lock:
            tqdm.write(printable(message), file=sys.stderr)

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def expect_frames(self, recordings: Iterable[RecordingInfo], quick: bool = False) -> None:
        """A quick audit decodes an unknown part of them."""
        counts = [file.declared_frames for recording in recordings for file in recording.present("video")]
        if counts:
            self._frames = _bar("Decoding", " frames", sum(filter(None, counts)) if all(counts) and not quick else None)

    def add_frames(self, count: int) -> None:
        with self._lock:
            if self._frames is not None:
                self._frames.update(count)

    def expect_images(self) -> None:
        """How many there are is known only as each session comes to be embedded."""
        self._shows_images = True

    def add_images(self, done: int, more: int) -> None:
        with self._lock:
            if self._shows_images:
                if self._images is None:
                    self._images = _bar("Embedding", " images", 0)
                self._images.total = (self._images.total or 0) + more
                self._images.update(done)

    def finish(self) -> None:
        with self._lock:
            for bar in (self._images, self._frames):
                if bar is not None:
                    bar.close()
            self._frames, self._images, self._shows_images = None, None, False


class Countdown:
    """Counts finished sessions, and judges the time left by their bytes, since sessions differ widely in length."""

    def __init__(self, recordings: Sequence[RecordingInfo], already_done: int = 0) -> None:
        self._done, self._all = already_done, already_done + len(recordings)
        self._bytes_done, self._bytes = 0, sum(recording.size_bytes for recording in recordings)
        self._started = time.monotonic()

    def finished(self, recording: RecordingInfo, outcome: str) -> str:
        return self.finished_together([(recording, outcome)])[0]

    def finished_together(self, outcomes: Sequence[tuple[RecordingInfo, str]]) -> list[str]:
        """Return a line for each. All of them have been done in the time so far."""
        first, self._done = self._done + 1, self._done + len(outcomes)
        self._bytes_done += sum(recording.size_bytes for recording, _ in outcomes)
        elapsed_s = time.monotonic() - self._started
        left_s = elapsed_s * (self._bytes - self._bytes_done) / max(self._bytes_done, 1)
        left = f", about {tqdm.format_interval(left_s)} left" if left_s >= 1 and self._bytes_done else ""
        return [
            f"[{number}/{self._all}, {tqdm.format_interval(elapsed_s)}{left}] {recording.session_id}: {outcome}"
            for number, (recording, outcome) in enumerate(outcomes, first)
        ]


def _bar(doing: str, unit: str, total: int | None) -> tqdm:
    pace, screen = (0.2, sys.stderr) if sys.stderr.isatty() else (LOG_EVERY_S, _Lines())
    timing: dict[str, Any] = {"mininterval": pace, "miniters": 1, "delay": pace, "smoothing": 0.1}
    position = None if sys.stderr.isatty() else 0  # a second bar would move the cursor
    return tqdm(desc=doing, total=total, unit=unit, leave=False, file=screen, position=position, **timing)
