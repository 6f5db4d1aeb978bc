"""What is done, stale or failed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.home.intake import changed_sessions, is_outdated, resettled
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.repair import Repair
from gamerec_platform.model.settings import usual_spellings
from gamerec_platform.model.wording import counted, duration
from gamerec_platform.outputs.card.of_release import stale_cards
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.stored import EVIDENCE
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Failure, SessionRecord


@dataclass(frozen=True)
class Status:
    sessions: list[dict[str, Any]]
    releases: list[dict[str, Any]]
    deliveries: list[dict[str, Any]]
    catalog_is_current: bool
    selections: list[dict[str, Any]]


def read_status(home: Home) -> Status:
    records = home.sessions.all()
    changed = changed_sessions(home, records)
    failures = {failure.session_id: failure for failure in home.failures.all()}
    recorded = [SessionSteps(home, record) for record in records]
    snapshot = Snapshot.live(home, recorded)
    today = {record.session_id: resettled(home, record) for record in records}
    titles = usual_spellings(record.settings.title for record in today.values())

    def session_row(steps: SessionSteps) -> dict[str, Any]:
        name = steps.record.session_id
        settled = today[name]
        state, detail = _state(steps, settled, name in changed, failures.get(name))
        audit = snapshot.sessions[name].outputs[AUDIT] if name in snapshot.sessions else steps.output(AUDIT)
        row: dict[str, Any] = {
            "session_id": name,
            "title": titles[settled.settings.title],
            "sync_status": None,
            "repaired": None,
        }
        if audit.is_complete():
            row |= {"sync_status": audit.facts["sync_status"], "repaired": bool(Repair.of(audit.facts))}
        return row | {"state": state, "detail": detail}

    selections = [
        {"selection": each.name, "release": each.rule.release, "clips": len(each.clips.clip_id)}
        | {"length": duration(each.hours), "frozen": each.is_frozen}
        for each in snapshot.selections
    ]
    releases = [_release_row(snapshot, name) for name in snapshot.releases]
    return Status(
        home.store.map(session_row, recorded),
        releases,
        _deliveries(home, today.values()),
        CatalogStep(snapshot).is_current(),
        selections,
    )


def _deliveries(home: Home, records: Iterable[SessionRecord]) -> list[dict[str, Any]]:
    """Each delivery, with the terms that hold for its sessions, whether or not the settings still have them."""
    names = {delivery.path: name for name, delivery in home.settings.deliveries.items()}
    rows = []
    for record in records:
        if delivery := record.settings.delivery:
            restrictions = record.restrictions
            known_as = next((each.delivery for each in restrictions.terms if each.path == delivery.path), None)
            rows.append(
                {"delivery": names.get(delivery.path) or known_as or delivery.path}
                | delivery.model_dump(include={"supplier", "batch", "licence"})
                | {term: restrictions.allows(term) for term in ("trainable", "redistributable")}
                | {"delete_by": restrictions.delete_by}
            )
    counts = Counter(tuple(row.items()) for row in rows)
    found = [{"delivery": None, "sessions": count} | dict(row) for row, count in counts.items()]
    for name in set(names.values()) - {row["delivery"] for row in found}:
        found.append(
            {"delivery": name, "sessions": 0} | home.settings.deliveries[name].model_dump(exclude={"path", "title"})
        )
    return sorted(found, key=lambda row: row["delivery"])


def _state(steps: SessionSteps, settled: SessionRecord, has_changed: bool, failure: Failure | None) -> tuple[str, str]:
    """`settled` is the session's record under today's settings."""
    today = steps if settled == steps.record else SessionSteps(steps.home, settled)
    missing, needed = today.missing(), today.missing(embed=False)
    if failure and failure.step in missing:
        return "failed", f"{failure.step}: {failure.message}"
    lost = f"lost or damaged: {', '.join(names)}" if missing and (names := today.lost()) else None
    if has_changed:
        root = steps.home.storage.locate(settled.recording.root)
        there = [bool((root / file.path).stat()) for file in settled.recording.files if file.is_present]
        if all(there):
            return "stale", "its source files have changed"
        if any(there):
            return "stale", "its source files have changed, and some are gone; `gamerec remove` takes it out"
        results = f"an earlier gamerec's {', '.join(today.older)}" if today.older else "its results"
        fate = f"these outputs are {lost}" if lost else f"{results} stay in use"
        return "stale", f"its source files are gone, and {fate}; `gamerec remove` takes it out"
    if lost:
        return "stale", lost
    if is_outdated(settled) and settled.recording.files:
        return "stale", "an earlier gamerec audited it, and that stays in use until the next run"
    if needed:
        return "stale", f"from {needed[0]} on"
    if today is not steps:
        return "stale", "its settings have changed"
    if not missing or today.skips(today.steps[missing[0]]):
        advice = "an earlier gamerec decoded it; run its source again to have its frames proved"
        return "done", advice if EVIDENCE in today.older else ""
    was_done = any((steps.home.outputs / missing[0] / settled.key).walk())
    return ("stale", f"from {missing[0]} on") if was_done else ("done", "not embedded")


def _release_row(snapshot: Snapshot, name: str) -> dict[str, Any]:
    release = snapshot.releases[name]
    row = {"release": name, "sessions": len(release.members), "kept": None, "frozen": release.pins is not None}
    try:
        snapshot = Snapshot.of(snapshot.home, name) if release.pins else snapshot
    except StepError as error:
        return row | {"state": f"damaged: {error}"}
    stale = [task.step.name for task in ReleaseSteps(snapshot).of_release(name) if not task.output.is_complete()]
    stale += [f"the card in {folder}" for folder in stale_cards(snapshot, name)]
    if unfinished := len(set(release.members).difference(snapshot.sessions)):
        stale.insert(0, counted(unfinished, "unfinished session"))
    kept = sum(session.is_kept for session in snapshot.members(name))
    return row | {"kept": kept, "state": f"stale: {', '.join(stale)}" if stale else "done"}
