"""What is done, stale or failed."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from gamerec_platform.pipeline.catalog_step import CatalogStep
from gamerec_platform.pipeline.planner import changed_sessions, resettled
from gamerec_platform.pipeline.release_steps import ReleaseSteps
from gamerec_platform.pipeline.session_steps import EMBEDDINGS, SessionSteps
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.pipeline.upgrades import is_outdated
from gamerec_platform.settings.titles import usual_spellings
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Failure, SessionRecord


@dataclass(frozen=True)
class Status:
    sessions: list[dict[str, Any]]
    releases: list[dict[str, Any]]
    deliveries: list[dict[str, Any]]
    catalog_is_current: bool


def read_status(home: Home) -> Status:
    records = home.sessions.all()
    changed = changed_sessions(home, records)
    failures = {failure.session_id: failure for failure in home.failures.all()}
    recorded = [SessionSteps(home, record) for record in records]
    snapshot = Snapshot.live(home, recorded)
    titles = usual_spellings(resettled(home, record).settings.title for record in records)

    def session_row(steps: SessionSteps) -> dict[str, Any]:
        name, settled = steps.record.session_id, resettled(home, steps.record)
        state, detail = _state(steps, settled, name in changed, failures.get(name))
        verdict = steps.verdict["sync_status"] if steps.output("sync_audit").is_complete() else None
        row = {"session_id": name, "title": titles[settled.settings.title], "sync_status": verdict}
        return row | {"state": state, "detail": detail}

    owners = Counter(resettled(home, record).settings.delivery for record in records)
    deliveries = [
        {"delivery": name, "sessions": owners[delivery]} | delivery.model_dump(exclude={"path", "title"})
        for name, delivery in home.settings.deliveries.items()
    ]
    releases = [_release_row(snapshot, name) for name in snapshot.releases]
    return Status(home.store.map(session_row, recorded), releases, deliveries, CatalogStep(snapshot).is_current())


def _state(steps: SessionSteps, settled: SessionRecord, has_changed: bool, failure: Failure | None) -> tuple[str, str]:
    """`settled` is the session's record under today's settings."""
    is_resettled = settled != steps.record
    missing = (SessionSteps(steps.home, settled) if is_resettled else steps).missing()
    if failure and failure.step in missing:
        return "failed", f"{failure.step}: {failure.message}"
    if has_changed:
        is_in_use = is_outdated(settled) and {*missing} <= {EMBEDDINGS}
        kept = "; what an earlier gamerec made of them stays in use" * is_in_use
        return "stale", f"its source files have changed or are gone{kept}"
    if is_outdated(settled) and settled.recording.files:
        return "stale", "an earlier gamerec audited it, and the next run does so again"
    if missing not in ([], [EMBEDDINGS]):
        return "stale", f"from {missing[0]} on"
    if is_resettled:
        return "stale", "its settings have changed"
    if not missing or not steps.is_sampled:
        return "done", ""
    was_embedded = any((steps.home.outputs / EMBEDDINGS / settled.key).walk())
    return ("stale", f"from {EMBEDDINGS} on") if was_embedded else ("done", "not embedded")


def _release_row(snapshot: Snapshot, name: str) -> dict[str, Any]:
    release = snapshot.releases[name]
    if release.pins:
        snapshot = Snapshot.of(snapshot.home, name)
    steps = ReleaseSteps(snapshot)
    is_done = all(step.output.is_complete() for step in (steps.contributions(name), steps.coverage(name)) if step)
    return {
        "release": name,
        "sessions": len(release.members),
        "kept": sum(session.is_kept for session in snapshot.members(name)),
        "frozen": release.pins is not None,
        "state": "done" if is_done else "stale: maps and scores",
    }
