"""Build the catalog from a snapshot, unless the one that is there was built from the same."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from gamerec_platform.build.catalog_files import CatalogFiles
from gamerec_platform.build.declared_tables import Rows, declared_rows, declared_tables
from gamerec_platform.build.packs import Packs
from gamerec_platform.build.releases import ReleaseSteps, pair_key
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.upgrades import UpgradedOutput
from gamerec_platform.catalog.building import Part, build_catalog
from gamerec_platform.catalog.database import copy_tables
from gamerec_platform.catalog.models import SQL_FOLDER, SqlModel, load_models, table_model
from gamerec_platform.model.errors import StepError
from gamerec_platform.model.schemas import TELEMETRY_PREFIX
from gamerec_platform.steps.registry import all_steps, session_steps
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, as_parquet, fingerprint
from gamerec_platform.store.records import PinnedSession, Release

MIRROR, FROZEN_CATALOGS = "mirror", "frozen"
SELECTION_TABLES = ("selections", "selection_clips")


def writers() -> dict[str, list[str]]:
    """Return, for each of the catalog's sources, the assets that write it."""
    # A selection is picked from the catalog, so its asset comes after that. The next build takes it in.
    found = defaultdict[str, list[str]](list, {name: [] for name in SELECTION_TABLES})
    written: dict[str, Iterable[str]] = {
        "recordings": ("recordings", "earlier_revisions", "earlier_findings", "coop_pairs", "labels"),
        "release_membership": ("releases", "release_members"),
        **{step.name: step.writes for step in all_steps().values()},
    }
    for name, tables in written.items():
        for table in tables:
            found[table].append(name)
    return found


def models() -> list[SqlModel]:
    """Return those in dbt_like_sql/, and a plain view of each step's table that none of them reads."""
    written = load_models()
    read = {source for model in written for source in model.sources}
    tables = ((step, *table) for step in all_steps().values() for table in step.writes.items())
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
        """Return the outputs of these sessions, and those that belong to no session."""
        sessions = (session for name, session in self._snapshot.sessions.items() if name in session_ids)
        steps = [step.name for step in session_steps().values() if step.writes]
        own = [session.outputs[step] for session in sessions for step in steps if step in session.outputs]
        return own + self._across

    @cached_property
    def _across(self) -> list[Output]:
        return [step.output for step in ReleaseSteps(self._snapshot).finished()]

    @cached_property
    def _rows(self) -> dict[str, Rows]:
        return declared_rows(self._snapshot)

    @cached_property
    def _declared(self) -> dict[str, pa.Table]:
        return declared_tables(self._rows)

    @cached_property
    def _left_behind(self) -> list[Release]:
        """The frozen releases whose sessions are no longer as they pin them."""

        def is_as_pinned(pin: PinnedSession) -> bool:
            now = self._snapshot.sessions.get(pin.record.session_id)
            paths = {name: output.path for name, output in now.outputs.items()} if now else None
            return bool(
                now and (paths, now.record.settings, now.labels) == (pin.outputs, pin.record.settings, pin.labels)
            )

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
        """Return a fingerprint of each source, and under "" one of all else. Views name their files by full paths."""
        sql = {file.relative_to(SQL_FOLDER).as_posix(): file.read_text("utf-8") for file in SQL_FOLDER.rglob("*.*")}
        rest = sql, sorted(writers()), str(self._home.path), self._home.store.uri, self._snapshot.settings.motion
        sources = defaultdict[str, list[Any]](list, {name: [rows] for name, rows in self._rows.items()})
        for output, table in self._tables():
            sources[table].append(output.path)
        pinned = [(each.name, each.members) for each in self._left_behind]
        everywhere = fingerprint(rest, sources.get("terrain_prompts"), *pinned)  # the prompts label every session
        return {"": everywhere} | {name: fingerprint(parts) for name, parts in sources.items()}

    @cached_property
    def _sessions(self) -> dict[str, list[str]]:
        """Each one's title, and a fingerprint of all that the models are told about it."""
        releases = defaultdict(list)
        for row in self._rows["release_members"]:
            releases[row["session_id"]].append(row["release"])
        rows = zip(self._rows["recordings"], self._snapshot.sessions.items(), strict=True)
        return {
            name: [row["title"], fingerprint(row, releases[name], {k: v.path for k, v in session.outputs.items()})]
            for row, (name, session) in rows
        }

    def _changed(self, before: dict[str, list[str]]) -> dict[str, set[str]]:
        """Return the sessions whose rows are made again or dropped, for each value of a model's `depends_on`."""
        both = [*before.items(), *self._sessions.items()]
        changed = {name for name, _ in both if before.get(name) != self._sessions.get(name)}
        titles = {title for name, (title, _) in both if name in changed}
        return {"session": changed, "title": {name for name, (title, _) in both if title in titles}}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._versions)

    def is_current(self) -> bool:
        is_mirrored = not self._home.is_remote or all(self._mirrored(*each).stat() for each in self._tables())
        return self._built().get("versions") == self._versions and is_mirrored

    def required(self) -> Path:
        """Return the catalog that an output reads, which must be up to date. A frozen release's own is built here."""
        if self._snapshot.frozen:
            self.ensure()
        built = self._built().get("versions", {})
        # Outputs read selections from their records, so one that was just picked holds up no other.
        if any(built.get(name) != self._versions.get(name) for name in {*built, *self._versions} - {*SELECTION_TABLES}):
            raise StepError("the catalog is not up to date; materialize it first")
        return self.path

    def ensure(self) -> dict[str, int]:
        """Build it if it is stale, and return the row count of each table and view."""
        with self._home.lock("catalog"):
            if not self.is_current():
                self._build()
            return json.loads(self._stamp.read_bytes())["rows"]

    def _build(self) -> None:
        built, everything = self._built(), models()
        before = built.get("versions", {})
        changed = {name for name in before | self._versions if before.get(name) != self._versions.get(name)}
        frozen = {each.name: self._frozen_catalog(each.name) for each in self._left_behind}
        is_amended = "" not in changed and before.keys() <= self._versions.keys() and not frozen
        scopes = self._changed(built["sessions"]) if is_amended else {}
        packs = Packs(self._home.path, self._snapshot.sessions.values(), self.local)
        files = CatalogFiles(everything, self.local, None if self._snapshot.frozen else packs)
        tables = self._by_table(self.outputs)
        own = {scope: self._by_table(self._outputs_of(ids)) for scope, ids in scopes.items()}
        # Where the last build found every column in a table's files, only the new ones are opened.
        files.look_at(tables | {name: own["session"].get(name, []) for name in built.get("uniform", ()) if is_amended})
        counts = build_catalog(
            self.path,
            self._declared | files.sources(files.read_whole(tables) if is_amended else tables),
            self._snapshot.settings.motion,
            everything,
            changed if is_amended else None,
            frozen,
            {
                scope: Part(ids, self._declared | files.sources(own[scope], whole_titles=scope == "title"))
                for scope, ids in scopes.items()
            },
        )
        if not self._snapshot.frozen:
            packs.drop_unused()
            if self._home.is_remote:
                self._publish()
        rows = (built["rows"] if is_amended else {}) | counts
        stamp = {"file": self._file(), "versions": self._versions, "sessions": self._sessions, "rows": rows}
        self._stamp.write_bytes(json.dumps(stamp | {"uniform": sorted(files.uniform)}).encode())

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
            for name, rows in output.rows.items():
                if rows and (name in written or name.startswith(TELEMETRY_PREFIX)):
                    yield output, name
            if isinstance(output, UpgradedOutput):
                for name in output.added:
                    yield output, name

    def _by_table(self, outputs: list[Output]) -> dict[str, list[Output]]:
        found = defaultdict(list)
        for output, table in self._tables(outputs):
            found[table].append(output)
        return found

    def _mirrored(self, output: Output, table: str) -> LocalLocation:
        return LocalLocation(self._home.path / MIRROR / output.path / output.file(table).name)

    def local(self, output: Output, table: str) -> Path:
        """DuckDB reads local files only. An output never changes, so it is fetched or upgraded once."""
        file, is_stored = output.file(table), table in output.rows
        if is_stored and isinstance(file, LocalLocation):
            return file.path
        if not (mirrored := self._mirrored(output, table)).stat():
            mirrored.write_bytes(file.read_bytes() if is_stored else as_parquet(output.table(table)))
        return mirrored.path

    def _publish(self) -> None:
        with tempfile.TemporaryDirectory(dir=self._home.path, prefix=".publish-") as folder:
            copy_tables(self.path, Path(folder) / self.path.name)
            (self._home.store / self.path.name).upload(Path(folder) / self.path.name)
