"""Cut a release from the catalog, and freeze one."""

from pathlib import Path

import duckdb

from gamerec_platform.build.releases import ReleaseSteps
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.catalog.confinement import open_confined, with_readable_files
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.home.revisions import history_lengths
from gamerec_platform.model.errors import UsageError
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import fingerprint
from gamerec_platform.store.records import PinnedSession, Pins, Release


def cut_release(home: Home, name: str, source: str | None, where: str | None, max_hours: float | None) -> Release:
    """Store and return a release of the kept sessions that pass the filter and fit their title's hours."""
    members = None if source is None else set(home.release(source).members)
    with open_confined(home.catalog) as db:
        try:
            condition = duckdb.SQLExpression(where or "true")  # refuses all but one expression
            chosen = db.sql(with_readable_files(db, f"from sessions where is_kept and ({condition})"))
            rows = chosen.project("session_id, title, kept_s, sync_status").fetchall()
        except duckdb.Error as error:
            raise UsageError(f"--where is not a condition on the sessions table: {error}") from error
    # Certified sessions come first. The hash orders the rest without favouring early ids, the same on every run.
    rows.sort(key=lambda row: (row[3] != "certified", fingerprint(row[0])))
    taken, hours = [], dict[str, float]()
    for session_id, title, duration_s, _ in (row for row in rows if members is None or row[0] in members):
        total = hours.get(title, 0) + duration_s / 3600
        if max_hours is None or total <= max_hours + 1e-9:
            taken.append(session_id)
            hours[title] = total
    if not taken:
        raise UsageError("no kept session passes the filter and fits within the hours, so no release was made")
    release = Release(
        name=name,
        members=tuple(sorted(taken)),
        is_cut=True,
        cut_from=source,
        filter=where,
        max_hours_a_title=max_hours,
        since=history_lengths(home, taken),
    )
    with home.lock("records"):
        if (existing := home.releases.get(name)) and existing.pins:
            raise UsageError(f"the release {name!r} is frozen, and cannot be cut again; choose another name")
        if existing and not existing.is_cut:
            raise UsageError(f"the release {name!r} was filled by `gamerec run`; choose another name")
        home.releases.put(name, release)
    return release


def freeze_release(home: Home, name: str) -> Release:
    """Pin the members' outputs, the measures across them and the settings. The catalog must be up to date."""
    with home.lock("records"):
        release, snapshot = home.release(name), Snapshot.live(home)
        if release.pins:
            return release
        done = {name for name, session in snapshot.sessions.items() if not session.is_stale}
        if waiting := [member for member in release.members if member not in done]:
            raise UsageError(f"{name!r} cannot be frozen while these have a step to do: {', '.join(waiting[:10])}")
        with open_catalog(home.catalog) as db:
            is_metric = dict(db.sql("select session_id, depth_is_metric from sessions").fetchall())
        across = ReleaseSteps(snapshot)
        own = [*across.of_release(name, exact=True), *across.for_pictures(name)]
        if lacking := [task.step.name for task in own if not task.output.is_complete()]:
            raise UsageError(f"{name!r} cannot be frozen while {lacking[0]} is not up to date")
        pins = Pins(
            sessions=tuple(
                PinnedSession(
                    record=session.record,
                    outputs={step: output.path for step, output in session.outputs.items()},
                    depth_is_metric=is_metric[session.record.session_id],
                    labels=session.labels,
                )
                for session in snapshot.members(name)
            ),
            # The cluster's addresses hold passwords, and no card depends on them.
            settings=home.settings.model_copy(update={"cluster": None}),
            outputs={task.output.path.rpartition("/")[0]: task.output.path for task in own},
            template=Path(template).read_text("utf-8-sig") if (template := home.settings.card.template) else None,
        )
        release = release.model_copy(update={"pins": pins, "since": history_lengths(home, release.members)})
        home.releases.put(name, release)
        return release
