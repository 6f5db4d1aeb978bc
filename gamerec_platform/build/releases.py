"""The steps across sessions: where each output lies, and which are to be made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from gamerec_platform.build.snapshot import FinishedSession, Snapshot
from gamerec_platform.model.errors import StepError
from gamerec_platform.steps.declaration import Member, ReleaseInputs, Step
from gamerec_platform.steps.registry import release_steps
from gamerec_platform.store.location import safe_name
from gamerec_platform.store.outputs import Output, Result, fingerprint

PAIR_SEPARATOR = "@"  # No safe name holds one.
EVERYTHING = "all"


def pair_key(release: str, against: str | None) -> str:
    return PAIR_SEPARATOR.join(safe_name(name) for name in (release, against) if name is not None)


@dataclass(frozen=True)
class ReleaseTask:
    """A step for the home, for one release or for one pair."""

    step: Step[ReleaseInputs]
    partition: str | None
    inputs: ReleaseInputs
    output: Output
    is_exact: bool  # It was asked to take no shortcut.

    @property
    def lacks(self) -> list[str]:
        """Return the steps that have to be done before it."""
        return [name for name, needed in self.inputs.needed.items() if not needed.is_complete()]

    def make(self) -> Result:
        if self.lacks:
            raise StepError(f"{self.step.name} needs {self.lacks[0]}, which is not up to date; make it first")
        return self.step.run(self.inputs)


@dataclass(frozen=True)
class ReleaseSteps:
    snapshot: Snapshot

    def routine(self) -> list[ReleaseTask]:
        """Return what every run keeps up to date, in order. A pair of releases waits until a card asks for it."""
        return self._tasks([(name, None) for name in self.snapshot.releases])

    def of_release(self, release: str, against: str | None = None, exact: bool = False) -> list[ReleaseTask]:
        """Return all that the figures of the release's card are read from, in order."""
        return self._tasks([(release, against)], exact)

    def for_pictures(self, *releases: str | None) -> list[ReleaseTask]:
        """Return what must be done before a card or a publication shows the pictures of these releases."""
        return self._tasks([(name, None) for name in releases if name is not None], is_routine=False)

    def finished(self) -> list[ReleaseTask]:
        names = self.snapshot.releases
        pairs = [(name, None if other == name else other) for name in names for other in names]
        return [task for task in self._tasks(pairs) if task.output.is_complete()]

    def _tasks(
        self, pairs: Sequence[tuple[str, str | None]], exact: bool = False, is_routine: bool = True
    ) -> list[ReleaseTask]:
        wanted: dict[str, Sequence[tuple[str | None, str | None]]] = {
            "home": [(None, None)],
            "release": [(name, None) for name in dict(pairs)],
            "pair": pairs,
        }
        steps = (step for step in release_steps().values() if step.is_routine == is_routine)
        tasks = (self.task(step, release, against, exact) for step in steps for release, against in wanted[step.scope])
        return [task for task in tasks if task]

    def task(
        self, step: Step[ReleaseInputs], release: str | None, against: str | None = None, exact: bool = False
    ) -> ReleaseTask | None:
        """Return None where there is nothing to work on."""
        release = None if step.scope == "home" else release
        against = against if step.scope == "pair" else None
        partition = None if release is None else pair_key(release, against)
        folder = f"{step.name}/{partition or EVERYTHING}"
        if (inputs := self._inputs(step, release, against, folder)) is None:
            return None
        basis, home, frozen = _basis(step, inputs), self.snapshot.home, self.snapshot.frozen
        pinned = frozen.pins.outputs.get(folder) if frozen and frozen.pins else None
        task = ReleaseTask(step, partition, inputs, home.output(pinned or f"{folder}/{fingerprint(basis)}"), exact)
        if not task.output.is_complete() and (gone := step.gone_sources(inputs)):
            return replace(task, output=home.output(f"{folder}/{fingerprint((*basis, gone))}"))
        if not step.shortcut or exact or against or frozen or task.output.is_complete():
            return task
        quick = replace(task, output=home.output(f"{folder}/{fingerprint((*basis, 'placed'))}"))
        if quick.output.is_complete():
            return quick
        start = step.shortcut(inputs)
        return replace(quick, inputs=replace(inputs, start_from=start)) if start else task

    def _inputs(
        self, step: Step[ReleaseInputs], release: str | None, against: str | None, folder: str
    ) -> ReleaseInputs | None:
        """Return None if the step does not apply, or if the sessions or a step above give it nothing."""
        across, of_sessions = release_steps(), _session_needs(step)
        members = self._members(release, of_sessions)
        others = self._members(against, of_sessions) if against else []
        above = [self.task(across[name], release, against) for name in step.needs if name in across]
        if (of_sessions and not members and not others) or not all(above):
            return None
        needed = {task.step.name: task.output for task in above if task}
        settings, home = self.snapshot.settings, self.snapshot.home
        earlier = partial(self._stored, folder)
        inputs = ReleaseInputs(
            settings, home.settings, release, against, members, others, needed, earlier, home.storage
        )
        return inputs if step.applies(inputs) else None

    def _members(self, release: str | None, needs: Sequence[str]) -> list[FinishedSession]:
        sessions = self.snapshot.sessions.values() if release is None else self.snapshot.members(release)
        return [session for session in sessions if all(map(session.has, needs))]

    def _stored(self, folder: str) -> list[Output]:
        home = self.snapshot.home
        stamps = sorted({entry.path.partition("/")[0] for entry in (home.outputs / folder).walk()})
        return [output for stamp in stamps if (output := home.output(f"{folder}/{stamp}")).is_complete()]


def _session_needs(step: Step[ReleaseInputs]) -> list[str]:
    return [name for name in step.needs if name not in release_steps()]


def _basis(step: Step[ReleaseInputs], inputs: ReleaseInputs) -> tuple[object, ...]:
    """Return all that the step's output depends on."""
    groups = {"home": [], "release": [inputs.members], "pair": [inputs.members, inputs.others]}[step.scope]
    own = step.settings(inputs)
    return (
        step.version,
        *(_identity(group, _session_needs(step)) for group in groups),
        *(output.path for output in inputs.needed.values()),
        *(own if isinstance(own, tuple) else [own]),
    )


def _identity(members: Sequence[Member], needs: Sequence[str]) -> list[tuple[str, ...]]:
    """Return what tells these sessions' part in a step from any other. With no needs, that is who they are."""
    return [
        (*([member.outputs[name].path for name in needs] or [member.record.key]), member.record.settings.title)
        for member in members
    ]
