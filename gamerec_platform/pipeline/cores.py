"""Share the machine's cores among the sessions that are scanned at once."""

import os
from dataclasses import dataclass

WAITING_THREADS = 2  # a decoder's threads wait for each other's frames; without spare ones, a sixth of the time is idle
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
        share = available_cores() // count
        return cls(count, min(share + WAITING_THREADS, MOST_THREADS) if share > 1 else 1)
