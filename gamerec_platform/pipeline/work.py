"""The work that is left to do, as runs to launch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gamerec_platform.pipeline.release_steps import CONTRIBUTIONS, ReleaseTask
from gamerec_platform.pipeline.session_steps import SessionSteps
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
    if missing and all(steps.steps[name].uses_model for name in missing) and steps.skips(steps.steps[missing[0]]):
        missing = []
    # An asset whose output is there does no work. It only tells the ledger and Dagster.
    wanted = {*missing, *steps.returned_to()}
    assets = tuple(name for name in steps.steps if name in wanted)
    if "streams" in missing:  # the planner has only just listed its files
        return Work(("recordings", *assets), steps.record.key, {"look_again": False})
    return Work(assets, steps.record.key) if assets else None


def release_work(tasks: Iterable[ReleaseTask], embed: bool) -> Iterator[Work]:
    for task in tasks:
        if (embed or not task.step.needs_embeddings) and not task.output.is_complete():
            before = ("release_membership",) if task.step == CONTRIBUTIONS else ()
            yield Work((*before, task.step.name), task.partition, task.config)
