"""What a session was before its files changed, and what differs between two releases."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from gamerec_platform.model.findings import findings_in
from gamerec_platform.pipeline.session_steps import SessionSteps
from gamerec_platform.pipeline.snapshot import FinishedSession, Snapshot
from gamerec_platform.steps import AUDIT
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import fingerprint
from gamerec_platform.store.records import History, Revision, SessionRecord

STANDING = {"partial": 1, "unverified": 2, "repaired": 3, "certified": 4}
CHANGES = ("corrected", "made worse", "revised", "added", "removed", "unchanged")


def revision_of(session: FinishedSession) -> Revision:
    audit, record = session.outputs[AUDIT], session.record
    row = audit.table("audits").to_pylist()[0]
    status = row["sync_status"]
    return Revision(
        source=record.recording.source,
        title=record.settings.title,
        content=fingerprint(sorted(audit.table("files")["sha256"].drop_null().to_pylist())),
        verdict="repaired" if row["repaired"] and status == "certified" else status,
        duration_s=row["duration_s"],
        kept_s=row["aligned_s" if status == "partial" else "duration_s"] if session.is_kept else 0,
        findings=tuple(findings_in(audit.table("findings"))),
    )


def remember(home: Home, known: SessionRecord) -> None:
    """Before its record is replaced. Whether the bytes differ is known only once the new files are hashed."""
    if outputs := SessionSteps(home, known).listed():
        earlier = history.earlier if (history := home.histories.get(known.session_id)) else ()
        earlier = (*earlier, revision_of(FinishedSession(known, outputs)))
        home.histories.put(known.session_id, History(session_id=known.session_id, earlier=earlier))


def earlier_revisions(session: FinishedSession) -> list[Revision]:
    """The oldest first. Files that were only moved or touched make none."""
    states = (*session.earlier, revision_of(session)) if session.earlier else ()
    return [list(same)[-1] for _, same in groupby(states, lambda each: each.content)][:-1]


@dataclass(frozen=True)
class Difference:
    session_id: str
    before: Revision | None
    after: Revision | None

    @property
    def change(self) -> str:
        if not (self.before and self.after):
            return "removed" if self.before else "added"
        before, after = ((STANDING.get(each.verdict, 0), round(each.kept_s, 1)) for each in (self.before, self.after))
        if before == after:
            return "unchanged" if self.before.content == self.after.content else "revised"
        return "corrected" if after > before else "made worse"


def differences(home: Home, first: str, second: str) -> list[Difference]:
    """A release against itself holds each session against its revision before."""
    if first == second:
        members = Snapshot.of(home, first).members(first)
        after = {each.record.session_id: revision_of(each) for each in members}
        before = after | {each.record.session_id: old[-1] for each in members if (old := earlier_revisions(each))}
    else:
        after, before = (dict(_as_put_in(Snapshot.of(home, name), name)) for name in (second, first))
    found = (Difference(name, before.get(name), after.get(name)) for name in sorted(before | after))
    return sorted(found, key=lambda each: CHANGES.index(each.change))


def _as_put_in(snapshot: Snapshot, release: str) -> Iterator[tuple[str, Revision]]:
    for session in snapshot.members(release):
        name, now = session.record.session_id, revision_of(session)
        then = next(iter(session.earlier[snapshot.releases[release].since.get(name, 0) :]), now)
        yield name, now if then.content == now.content else then


def history_lengths(home: Home, names: Iterable[str]) -> dict[str, int]:
    """For `Release.since`."""
    wanted = set(names)
    return {each.session_id: len(each.earlier) for each in home.histories.all() if each.session_id in wanted}
