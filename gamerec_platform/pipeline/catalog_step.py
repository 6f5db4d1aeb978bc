"""Build the catalog from a snapshot, unless the one that is there was built from the same."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.catalog import Part, build_catalog
from gamerec_platform.catalog.database import copy_tables
from gamerec_platform.catalog.models import SQL_FOLDER, SqlModel, load_models, table_model
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import (
    COOP_PAIRS,
    EARLIER_FINDINGS,
    EARLIER_REVISIONS,
    RECORDINGS,
    RELEASE_MEMBERS,
    RELEASES,
    SELECTION_CLIPS,
    SELECTIONS,
    TELEMETRY_PREFIX,
    conform,
)
from gamerec_platform.pipeline.release_steps import PROMPTS, RELEASE_STEPS, ReleaseSteps, pair_key
from gamerec_platform.pipeline.revisions import earlier_revisions
from gamerec_platform.pipeline.snapshot import FinishedSession, Snapshot
from gamerec_platform.steps import session_steps
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, fingerprint
from gamerec_platform.store.records import PinnedSession, Release

Rows = list[dict[str, Any]]
SCHEMAS = {
    "recordings": RECORDINGS,
    "earlier_revisions": EARLIER_REVISIONS,
    "earlier_findings": EARLIER_FINDINGS,
    "releases": RELEASES,
    "release_members": RELEASE_MEMBERS,
    "coop_pairs": COOP_PAIRS,
    "selections": SELECTIONS,
}


def declared_tables(snapshot: Snapshot) -> dict[str, pa.Table]:
    """The sources that come from the store's records, and from no step."""
    releases = snapshot.releases.values()
    earlier = {name: earlier_revisions(session) for name, session in snapshot.sessions.items()}
    revisions: Rows = [
        {"session_id": name, "revision": number} | each.model_dump()
        for name, own in earlier.items()
        for number, each in enumerate(own, start=1)
    ]
    rows: dict[str, Rows] = {
        "recordings": [
            _recording_row(session) | {"revision": len(earlier[name]) + 1}
            for name, session in snapshot.sessions.items()
        ],
        "earlier_revisions": revisions,
        "earlier_findings": [row | finding for row in revisions for finding in row["findings"]],
        "releases": [
            {"release": release.name, "is_frozen": release.pins is not None}
            | release.model_dump(include={"cut_from", "filter", "max_hours_a_title"})
            for release in releases
        ],
        "release_members": [
            {"release": release.name, "session_id": name} for release in releases for name in release.members
        ],
        "coop_pairs": [
            {"session_id": pair.sessions[0], "partner_id": pair.sessions[1], **pair.model_dump(exclude={"sessions"})}
            for pair in snapshot.settings.coop
        ],
        "selections": [
            {"selection": each.name, "release": each.rule.release}
            | {"rule": each.rule.model_dump_json(exclude={"release"}, exclude_defaults=True)}
            | each.model_dump(include={"is_frozen", "vendi", "random_vendi"})
            for each in snapshot.selections
        ],
    }
    clips = (
        conform(
            SELECTION_CLIPS, dict(each.clips) | {"rank": np.arange(len(each.clips.clip_id)) + 1}, selection=each.name
        )
        for each in snapshot.selections
    )
    tables = {name: pa.Table.from_pylist(rows[name], shape) for name, shape in SCHEMAS.items()}
    return tables | {"selection_clips": pa.concat_tables([SELECTION_CLIPS.empty_table(), *clips])}


def _recording_row(session: FinishedSession) -> dict[str, Any]:
    recording, settings = session.record.recording, session.record.settings
    videos = recording.present("video")
    as_declared = {
        "session_id",
        "layout",
        "claimed_sync_status",
        "production_certified",
        "run_stop_reason",
        "recorded_at",
        "engine",
    }
    delivery = settings.delivery.model_dump(include={"licence", "supplier", "batch"}) if settings.delivery else {}
    return (
        recording.model_dump(include=as_declared)
        | delivery
        | {
            "title": settings.title,
            "batch": delivery.get("batch") or recording.batch,
            "declared_title": recording.title,
            "source": recording.source,
            "size_bytes": recording.size_bytes,
            "segments": sum(file.path.lower().endswith(VIDEO_SUFFIXES) for file in videos) or len(videos[:1]),
            "supplier_session_id": recording.supplier_session_id or recording.session_id,
            "trainable": session.record.trainable,
            "redistributable": session.record.restrictions.allows("redistributable"),
            "delete_by": session.record.restrictions.delete_by,
            "has_normals": bool(recording.present("normals")),
            "depth_transform": recording.depth and recording.depth.transform,
            "near_plane_cm": recording.depth and recording.depth.near_plane_cm,
            "depth_declared_relative": settings.of_title.relative_depth,
            "frozen_depth_is_metric": session.frozen_depth_is_metric,
            "metadata": json.dumps(recording.metadata, ensure_ascii=False),
        }
    )


MIRROR, FROZEN_CATALOGS = "mirror", "frozen"


def writers() -> dict[str, list[str]]:
    """For each of the catalog's sources, the assets that write it."""
    found = defaultdict(list)
    written: dict[str, Iterable[str]] = {
        "recordings": ("recordings", "earlier_revisions", "earlier_findings", "coop_pairs"),
        "clip_selection": ("selections", "selection_clips"),
        "release_membership": ("releases", "release_members"),
        **{step.name: step.writes for step in session_steps().values()},
        **{step.name: step.writes for step in RELEASE_STEPS},
    }
    for name, tables in written.items():
        for table in tables:
            found[table].append(name)
    return found


def models() -> list[SqlModel]:
    """Those in dbt_like_sql/, and a plain view of each step's table that none of them reads."""
    written = load_models()
    read = {source for model in written for source in model.sources}
    tables = ((step, *table) for step in session_steps().values() for table in step.writes.items())
    return written + [table_model(name, step.description, shape) for step, name, shape in tables if name not in read]


def stamp_of(catalog: Path) -> Path:
    return catalog.with_suffix(".stamp.json")


class CatalogStep:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._home = snapshot, snapshot.home
        self.path = self._home.catalog
        if frozen := snapshot.frozen:
            against = next((name for name in snapshot.releases if name != frozen.name), None)
            self.path = self._home.path / FROZEN_CATALOGS / f"{pair_key(frozen.name, against)}.duckdb"
        self._stamp = LocalLocation(stamp_of(self.path))

    @cached_property
    def outputs(self) -> list[Output]:
        return self._outputs_of(self._snapshot.sessions)

    def _outputs_of(self, session_ids: Collection[str]) -> list[Output]:
        """And those that belong to no session."""
        sessions = (session for name, session in self._snapshot.sessions.items() if name in session_ids)
        steps = [step.name for step in session_steps().values() if step.writes]
        own = [session.outputs[step] for session in sessions for step in steps if step in session.outputs]
        return own + self._across

    @cached_property
    def _across(self) -> list[Output]:
        return [step.output for step in ReleaseSteps(self._snapshot).finished()]

    @cached_property
    def _declared(self) -> dict[str, pa.Table]:
        return declared_tables(self._snapshot)

    @cached_property
    def _left_behind(self) -> list[Release]:
        """The frozen releases whose sessions are no longer as they pin them."""

        def is_as_pinned(pin: PinnedSession) -> bool:
            now = self._snapshot.sessions.get(pin.record.session_id)
            paths = {name: output.path for name, output in now.outputs.items()} if now else None
            return bool(now and paths == pin.outputs and now.record.settings == pin.record.settings)

        releases = () if self._snapshot.frozen else self._snapshot.releases.values()
        return [each for each in releases if each.pins and not all(map(is_as_pinned, each.pins.sessions))]

    def _frozen_catalog(self, release: str) -> Path | None:
        """None if its outputs are lost, which its card and its export then explain."""
        try:
            (own := CatalogStep(Snapshot.of(self._home, release))).ensure()
        except StepError:
            return None
        return own.path

    @cached_property
    def _versions(self) -> dict[str, str]:
        """Of each source, and under "" of all else. The home's path counts: views name their files in full."""
        sql = {file.relative_to(SQL_FOLDER).as_posix(): file.read_text("utf-8") for file in SQL_FOLDER.rglob("*.*")}
        rest = sql, sorted(writers()), str(self._home.path), self._home.store.uri, self._snapshot.settings.motion
        sources = defaultdict[str, list[Any]](list, {name: [t.to_pydict()] for name, t in self._declared.items()})
        for output, table in self._tables():
            sources[table].append(output.path)
        pinned = [(each.name, each.members) for each in self._left_behind]
        everywhere = fingerprint(rest, sources.get(PROMPTS.name), *pinned)  # the prompts label every session
        return {"": everywhere} | {name: fingerprint(parts) for name, parts in sources.items()}

    @cached_property
    def _sessions(self) -> dict[str, list[str]]:
        """Each one's title, and a fingerprint of all that the models are told about it."""
        releases = defaultdict(list)
        for row in self._declared["release_members"].to_pylist():
            releases[row["session_id"]].append(row["release"])
        rows = zip(self._declared["recordings"].to_pylist(), self._snapshot.sessions.items(), strict=True)
        return {
            name: [row["title"], fingerprint(row, releases[name], {k: v.path for k, v in session.outputs.items()})]
            for row, (name, session) in rows
        }

    def _parts(self, before: dict[str, list[str]]) -> dict[str | None, Part]:
        both = [*before.items(), *self._sessions.items()]
        changed = {name for name, _ in both if before.get(name) != self._sessions.get(name)}
        titles = {title for name, (title, _) in both if name in changed}
        scopes = {"session": changed, "title": {name for name, (title, _) in both if title in titles}}
        return {scope: Part(ids, self._declared | self._files(self._outputs_of(ids))) for scope, ids in scopes.items()}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._versions)

    def is_current(self) -> bool:
        is_mirrored = not self._home.is_remote or all(self._mirrored(*each).stat() for each in self._tables())
        return self._built().get("versions") == self._versions and is_mirrored

    def ensure(self) -> dict[str, int]:
        """Returns the row count of each table and view."""
        with self._home.lock("catalog"):
            if not self.is_current():
                built = self._built()
                before, sources = built.get("versions", {}), self._declared | self._files(self.outputs)
                changed = {name for name in before | self._versions if before.get(name) != self._versions.get(name)}
                frozen = {each.name: self._frozen_catalog(each.name) for each in self._left_behind}
                is_amended = "" not in changed and before.keys() <= self._versions.keys() and not frozen
                counts = build_catalog(
                    self.path,
                    sources,
                    self._snapshot.settings.motion,
                    models(),
                    changed if is_amended else None,
                    frozen,
                    self._parts(built["sessions"]) if is_amended else None,
                )
                if self._home.is_remote and not self._snapshot.frozen:
                    self._publish()
                rows = (built["rows"] if is_amended else {}) | counts
                stamp = {"file": self._file(), "versions": self._versions, "sessions": self._sessions, "rows": rows}
                self._stamp.write_bytes(json.dumps(stamp).encode())
            return json.loads(self._stamp.read_bytes())["rows"]

    def _built(self) -> dict[str, Any]:
        """What the catalog that is there was built from; nothing if it has been touched since."""
        try:
            stamp = json.loads(self._stamp.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return stamp if stamp.get("file", ...) == self._file() else {}

    def _file(self) -> list[Any] | None:
        file = LocalLocation(self.path).stat()
        return [file.size, file.version] if file else None

    def _tables(self, outputs: list[Output] | None = None) -> Iterator[tuple[Output, str]]:
        written = writers()
        for output in self.outputs if outputs is None else outputs:
            wanted = (name for name in output.rows if name in written or name.startswith(TELEMETRY_PREFIX))
            yield from ((output, name) for name in wanted if output.rows[name])

    def _files(self, outputs: list[Output]) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for output, table in self._tables(outputs):
            files[table].append(self._local(output, table))
        return files

    def _mirrored(self, output: Output, table: str) -> LocalLocation:
        return LocalLocation(self._home.path / MIRROR / output.path / output.file(table).name)

    def _local(self, output: Output, table: str) -> Path:
        """DuckDB reads local files only. An output never changes, so it is fetched once."""
        if isinstance(file := output.file(table), LocalLocation):
            return file.path
        if not (mirrored := self._mirrored(output, table)).stat():
            mirrored.write_bytes(file.read_bytes())
        return mirrored.path

    def _publish(self) -> None:
        with tempfile.TemporaryDirectory(dir=self._home.path, prefix=".publish-") as folder:
            copy_tables(self.path, Path(folder) / self.path.name)
            (self._home.store / self.path.name).upload(Path(folder) / self.path.name)
