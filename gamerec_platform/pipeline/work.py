"""What is left to do, as runs for the command line or the sensor to launch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gamerec_platform.pipeline.release_steps import Step
from gamerec_platform.pipeline.session_steps import EMBEDDINGS, SessionSteps
from gamerec_platform.store.home import Home


@dataclass(frozen=True)
class Work:
    assets: tuple[str, ...]
    partition: str | None = None
    config: dict[str, Any] = field(default_factory=dict)  # of the first asset

    @property
    def run_config(self) -> dict[str, Any]:
        return {"ops": {self.assets[0]: {"config": self.config}}} if self.config else {}


CATALOG_WORK = Work(("catalog",))


def session_work(home: Home, sessions: Sequence[SessionSteps], embed: bool) -> list[tuple[SessionSteps, Work]]:
    works = home.store.map(lambda steps: _work_of(steps, embed), sessions)
    return [(steps, work) for steps, work in zip(sessions, works, strict=True) if work]


def _work_of(steps: SessionSteps, embed: bool) -> Work | None:
    missing = steps.missing(embed)
    if missing == [EMBEDDINGS] and not steps.is_sampled:
        return None
    if "streams" in missing:  # the planner has only just listed its files
        return Work(("recordings", *missing), steps.record.key, {"look_again": False})
    return Work(tuple(missing), steps.record.key) if missing else None


def release_work(steps: Iterable[Step], embed: bool) -> Iterator[Work]:
    for step in steps:
        if (embed or not step.needs_embeddings) and not step.output.is_complete():
            before = ("release_membership",) if step.name == "vendi_contributions" else ()
            yield Work((*before, step.name), step.partition)
