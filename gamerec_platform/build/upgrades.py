"""Read an output of an earlier version as if today's step had written it. No other code knows the old forms."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gamerec_platform.model.schemas import FINDINGS, FRAMES, conform
from gamerec_platform.steps.audit.step import WRITES
from gamerec_platform.steps.declaration import AUDIT
from gamerec_platform.steps.frame_tables.step import flag_scenes
from gamerec_platform.steps.scan.job import TAKEN
from gamerec_platform.steps.stored import DAMAGED_FRAMES, EVIDENCE, EVIDENCE_PREFIX, RAW_SAMPLES, SIZES
from gamerec_platform.steps.tracks import Stills, Tracks
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output, Result


@dataclass(frozen=True)
class Upgrade:
    shapes: Mapping[str, pa.Schema]  # A table that is absent is read as empty, and a column that is absent as null.
    facts: Callable[[dict[str, Any], Collection[str]], dict[str, Any]] = lambda *_: {}
    """From the stored facts and the names of the stored tables, it returns the facts that may be absent."""


def _scan_facts(facts: dict[str, Any], tables: Collection[str]) -> dict[str, Any]:
    evidence = {"damage": "damaged_frames", "pose": f"{EVIDENCE_PREFIX}tracks", "depth": f"{EVIDENCE_PREFIX}stills"}
    unchecked = [name for name, table in evidence.items() if table not in tables]
    return {"evidence_fps": facts["fps"], "unchecked": unchecked}


UPGRADES = {
    EVIDENCE: Upgrade(
        {
            "sizes": SIZES,
            "damaged_frames": DAMAGED_FRAMES,
            f"{EVIDENCE_PREFIX}tracks": Tracks.SCHEMA,
            f"{EVIDENCE_PREFIX}stills": Stills.SCHEMA,
            RAW_SAMPLES: TAKEN,  # Format 1 kept the samples with the scan.
        },
        _scan_facts,
    ),
    RAW_SAMPLES: Upgrade({RAW_SAMPLES: TAKEN}),
    "streams": Upgrade({"rows": FRAMES}),
    AUDIT: Upgrade(WRITES),
    "frame_tables": Upgrade({"frames": FRAMES, "findings": FINDINGS}),
}


class UpgradedOutput(Output):
    """One of a session's outputs. `rows` still tells what is stored."""

    def __init__(self, home: Home, path: str, scan_path: str | None) -> None:
        """`scan_path` is that of the scan with which the session was last finished."""
        super().__init__(home.outputs, path)
        self._upgrade = UPGRADES.get(path.partition("/")[0], Upgrade({}))
        self._home, self._scan_path = home, scan_path

    @property
    def facts(self) -> dict[str, Any]:
        return self._upgrade.facts(super().facts, self.rows) | super().facts

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        if (shape := self._upgrade.shapes.get(name)) is None:
            return super().table(name, columns)
        stored = super().table(name, columns and [*{*columns, "scene"}]) if name in self.rows else shape.empty_table()
        if name == "frames" and "scene" not in stored.column_names:
            stored = self._frames_with_scenes()
        return conform(pa.schema(map(shape.field, columns or shape.names)), stored)

    def read(self, names: Iterable[str] | None = None) -> Result:
        return super().read(names or (self.rows and {*self.rows, *self._upgrade.shapes}))

    def _frames_with_scenes(self) -> pa.Table:
        """Return frames from before scenes were marked, with their scenes and their typing as they are found today."""
        assert self._scan_path
        stored, scan = self._home.output(self.path).read().tables, self._home.output(self._scan_path)
        frames, bound = conform(FRAMES, stored["frames"]), stored["key_bindings"]["key"].to_pylist()
        flags = flag_scenes(scan.table(f"{EVIDENCE_PREFIX}picture"), frames, stored, bound, scan.facts["fps"])
        return pa.table(dict(zip(frames.column_names, frames.columns, strict=True)) | flags)
