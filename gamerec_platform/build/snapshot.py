"""The finished sessions and the releases that a catalog is built from: today's, or as a frozen release pins them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Self

import pyarrow.compute as pc

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.upgrades import UpgradedOutput
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.findings import findings_in
from gamerec_platform.model.labels import Decisions, Label
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.settings import Settings, usual_spellings
from gamerec_platform.steps.declaration import AUDIT, Member
from gamerec_platform.steps.stored import EVIDENCE, stored_clock
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import fingerprint
from gamerec_platform.store.records import Release, Revision, Selection


@dataclass(frozen=True)
class FinishedSession(Member):
    frozen_depth_is_metric: bool | None = None
    is_stale: bool = False  # it has steps to do, and these are its outputs from before
    earlier: tuple[Revision, ...] = ()  # its history
    has_current_verdict: bool = True  # It was reached under the settings in `record`.
    is_pinned: bool = False
    labels: tuple[Label, ...] = ()

    @property
    def frames(self) -> int:
        return self.outputs[EVIDENCE].facts["frames"]

    @property
    def clock(self) -> Clock:
        return stored_clock(self.outputs[EVIDENCE])

    def is_current(self, label: Label) -> bool:
        """Return whether the label was made on the files that the session has now."""
        return label.content == self.revision.content

    @property
    def decisions(self) -> Decisions:
        return Decisions.of(self.labels, self.revision.content, self.frames) if self.labels else Decisions()

    @property
    def is_kept(self) -> bool:
        return self.outputs[AUDIT].facts["is_kept"]

    @property
    def footage(self) -> str:
        """The same for as long as its pictures are, wherever they lie."""
        files = self.outputs[AUDIT].table("files", ["stream", "sha256"])
        return fingerprint(files.filter(pc.field("stream") == "video")["sha256"].to_pylist())

    @cached_property
    def revision(self) -> Revision:
        """Return the session as it is now, for its history."""
        audit = self.outputs[AUDIT]
        row = audit.table("audits").to_pylist()[0]
        status = row["sync_status"]
        return Revision(
            source=self.record.recording.source,
            title=self.record.settings.title,
            content=fingerprint(sorted(audit.table("files")["sha256"].drop_null().to_pylist())),
            verdict="repaired" if row["repaired"] and status == "certified" else status,
            duration_s=row["duration_s"],
            kept_s=row["aligned_s" if status == "partial" else "duration_s"] if self.is_kept else 0,
            findings=tuple(findings_in(audit.table("findings"))),
        )

    @property
    def earlier_revisions(self) -> list[Revision]:
        """Return them with the oldest first. Files that were only moved or touched make none."""
        states = (*self.earlier, self.revision) if self.earlier else ()
        return [list(same)[-1] for _, same in groupby(states, lambda each: each.content)][:-1]


@dataclass(frozen=True)
class Snapshot:
    home: Home
    settings: Settings
    sessions: Mapping[str, FinishedSession]
    releases: Mapping[str, Release]
    frozen: Release | None = None
    selections: Sequence[Selection] = field(default_factory=list)

    @classmethod
    def live(cls, home: Home, steps: Iterable[SessionSteps] | None = None) -> Self:
        """A session whose files have changed is left out until it is redone, since its verdict is of other files."""
        sessions = {}
        steps = [SessionSteps(home, record) for record in home.sessions.all()] if steps is None else list(steps)
        titles = usual_spellings(own.record.settings.title for own in steps)
        earlier = {history.session_id: history.earlier for history in home.histories.all()}
        labels = {own.session_id: own.labels for own in home.labels.all()}
        for own, outputs in zip(steps, home.store.map(SessionSteps.listed, steps), strict=True):
            if outputs:
                record = own.record
                if (title := titles[record.settings.title]) != record.settings.title:
                    record = record.having(settings=record.settings.model_copy(update={"title": title}))
                name, is_stale = record.session_id, bool(own.missing(embed=False))
                sessions[name] = FinishedSession(
                    record,
                    outputs,
                    is_stale=is_stale,
                    earlier=earlier.get(name, ()),
                    has_current_verdict=own.has_current_verdict,
                    labels=labels.get(name, ()),
                )
        releases = {release.name: release for release in home.releases.all()}
        return cls(home, home.settings, dict(sorted(sessions.items())), releases).with_selections()

    @classmethod
    def of(cls, home: Home, name: str, against: str | None = None) -> Self:
        """What a card or an export of this release is made from."""
        pair = [home.release(each) for each in (against, name) if each is not None]
        if not any(release.pins for release in pair):
            return cls.live(home)
        live = {} if all(release.pins for release in pair) else cls.live(home).sessions
        sessions: dict[str, FinishedSession] = {}
        for release in pair:  # a session that is in both appears as the release itself has it
            sessions |= _pinned(home, release) if release.pins else {m: live[m] for m in release.members if m in live}
        release = pair[-1]
        settings = release.pins.settings if release.pins else home.settings
        return cls(home, settings, dict(sorted(sessions.items())), {each.name: each for each in pair}, release)

    def with_selections(self) -> Self:
        """As they are now."""
        return replace(self, selections=self.home.selections.all())

    def members(self, release: str) -> list[FinishedSession]:
        return [self.sessions[name] for name in self.releases[release].members if name in self.sessions]


def _pinned(home: Home, release: Release) -> dict[str, FinishedSession]:
    sessions = {}
    for pin in release.pins.sessions if release.pins else ():
        scan = partial(home.output, pin.outputs[EVIDENCE])
        outputs = {step: UpgradedOutput(home, path, scan) for step, path in pin.outputs.items()}
        for step in (step for step, output in outputs.items() if not output.is_complete()):
            raise StepError(
                f"the frozen {step} of {pin.record.session_id} is lost or damaged, in {outputs[step].folder.uri}. "
                "If `gamerec run` does not make it again, restore it from a backup or freeze a new release"
            )
        history = home.histories.get(name) if (name := pin.record.session_id) in release.since else None
        earlier = history.earlier[: release.since[name]] if history else ()
        sessions[name] = FinishedSession(
            pin.record, outputs, pin.depth_is_metric, earlier=earlier, is_pinned=True, labels=pin.labels
        )
    return sessions
