"""Share the machine's cores among the sessions that are scanned at once."""

import os
from dataclasses import dataclass

MOST_THREADS = 16  # each holds frames, and more gain nothing


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Cores:
    workers: int
    decoder_threads: int

    @classmethod
    def shared_by(cls, sessions: int, workers: int | None) -> "Cores":
        """Whole sessions in parallel waste less than threads within one decoder do."""
        count = max(1, min(workers or available_cores(), sessions))
        return cls(count, max(1, min(available_cores() // count, MOST_THREADS)))
