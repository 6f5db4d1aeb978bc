"""Build the catalog from a snapshot, unless the one that is there was built from the same."""

import json
import tempfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from gamerec_platform.catalog import build_catalog, copy_tables
from gamerec_platform.catalog.models import SQL_FOLDER
from gamerec_platform.pipeline.catalog_sources import as_tables, declared_rows
from gamerec_platform.pipeline.release_steps import ReleaseSteps, pair_key
from gamerec_platform.pipeline.snapshot import Snapshot
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, fingerprint

CATALOG_STEPS = ("sync_audit", "frame_tables", "camera_motion", "frame_samples", "embeddings")
NOT_IN_THE_CATALOG = ("flags", "sample_images")
MIRROR, FROZEN_CATALOGS = "mirror", "frozen"


class CatalogStep:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._home = snapshot, snapshot.home
        self.path = self._home.catalog
        if frozen := snapshot.frozen:
            against = next((name for name in snapshot.releases if name != frozen.name), None)
            self.path = self._home.path / FROZEN_CATALOGS / f"{pair_key(frozen.name, against)}.duckdb"
        self._stamp = LocalLocation(self.path.with_suffix(".stamp.json"))

    @cached_property
    def outputs(self) -> list[Output]:
        sessions = self._snapshot.sessions.values()
        own = [session.outputs[step] for session in sessions for step in CATALOG_STEPS if step in session.outputs]
        return own + [step.output for step in ReleaseSteps(self._snapshot).finished()]

    @cached_property
    def fingerprint(self) -> str:
        """The home's path counts, because the views name their files in full."""
        models = {file.relative_to(SQL_FOLDER).as_posix(): file.read_text("utf-8") for file in SQL_FOLDER.rglob("*.*")}
        paths = [output.path for output in self.outputs]
        return fingerprint(
            models,
            str(self._home.path),
            self._home.store.uri,
            paths,
            declared_rows(self._snapshot),
            self._snapshot.settings.motion,
        )

    def is_current(self) -> bool:
        return self._stamp.stat() is not None and json.loads(self._stamp.read_bytes())["of"] == self._identity()

    def ensure(self) -> dict[str, int]:
        """Returns the row count of each table and view."""
        with self._home.lock("catalog"):
            if not self.is_current():
                rows = build_catalog(
                    self.path, as_tables(declared_rows(self._snapshot)) | self._files(), self._snapshot.settings.motion
                )
                if self._home.is_remote and not self._snapshot.frozen:
                    self._publish()
                self._stamp.write_bytes(json.dumps({"of": self._identity(), "rows": rows}).encode())
            return json.loads(self._stamp.read_bytes())["rows"]

    def _identity(self) -> list[Any]:
        file = LocalLocation(self.path).stat()
        return [self.fingerprint, file and file.size, file and file.version]

    def _files(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for output in self.outputs:
            for table, rows in output.rows.items():
                if rows and table not in NOT_IN_THE_CATALOG:
                    files[table].append(self._local(output, table))
        return files

    def _local(self, output: Output, table: str) -> Path:
        """DuckDB reads local files only. An output never changes, so it is fetched once."""
        if isinstance(file := output.file(table), LocalLocation):
            return file.path
        mirrored = LocalLocation(self._home.path / MIRROR / output.path / file.name)
        if not mirrored.stat():
            mirrored.write_bytes(file.read_bytes())
        return mirrored.path

    def _publish(self) -> None:
        with tempfile.TemporaryDirectory(dir=self._home.path, prefix=".publish-") as folder:
            copy_tables(self.path, Path(folder) / self.path.name)
            (self._home.store / self.path.name).upload(Path(folder) / self.path.name)
