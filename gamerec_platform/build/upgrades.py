"""Read an output of an earlier version as if today's step had written it, so that no step knows the old forms."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from gamerec_platform.model.schemas import FINDINGS, FRAMES, LOOK, MOTION_WINDOWS, PADDING_SPANS, conform
from gamerec_platform.steps.audit.others.judging import export_facts
from gamerec_platform.steps.audit.step import WRITES
from gamerec_platform.steps.clips.traces import footage_traces
from gamerec_platform.steps.declaration import AUDIT, CLIPS
from gamerec_platform.steps.frame_tables.step import flag_scenes
from gamerec_platform.steps.scan.job import TAKEN
from gamerec_platform.steps.stored import DAMAGED_FRAMES, EVIDENCE, EVIDENCE_PREFIX, RAW_SAMPLES, SIZES
from gamerec_platform.steps.tracks import Stills, Tracks
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output, Result


class Derived(NamedTuple):
    """How a table is worked out again where a null would be unsafe."""

    column: str  # A table that lacks this column is from before the change.
    derive: Callable[[Mapping[str, pa.Table], Output], pa.Table]  # It is given the stored tables and the scan.


@dataclass(frozen=True)
class Upgrade:
    shapes: Mapping[str, pa.Schema]  # A table that is absent is read as empty, and a column that is absent as null.
    facts: Callable[[dict[str, Any], Collection[str]], dict[str, Any]] = lambda *_: {}
    """From the stored facts and the names of the stored tables, it returns the facts that may be absent."""
    derived: Mapping[str, Derived] = field(default_factory=dict)
    added: Mapping[str, Callable[[Output, Output], pa.Table]] = field(default_factory=dict)
    """The tables that are made from the output and the scan if they are absent, since an empty one would be unsafe."""


def _scan_facts(facts: dict[str, Any], tables: Collection[str]) -> dict[str, Any]:
    evidence = {"damage": "damaged_frames", "pose": f"{EVIDENCE_PREFIX}tracks", "depth": f"{EVIDENCE_PREFIX}stills"}
    unchecked = [name for name, table in evidence.items() if table not in tables]
    return {"evidence_fps": facts["fps"], "unchecked": unchecked}


def _frames_with_scenes(stored: Mapping[str, pa.Table], scan: Output) -> pa.Table:
    """Return frames from before scenes were marked, with their scenes and their typing as they are found today."""
    frames, bound = conform(FRAMES, stored["frames"]), stored["key_bindings"]["key"].to_pylist()
    flags = flag_scenes(scan.table(f"{EVIDENCE_PREFIX}picture"), frames, stored, bound, scan.facts["fps"])
    return pa.table(dict(zip(frames.column_names, frames.columns, strict=True)) | flags)


def _traces(clips: Output, scan: Output) -> pa.Table:
    return footage_traces(clips.table("clip_spans", ["session_id"])["session_id"][0].as_py(), scan)


UNCHANGED = Upgrade({})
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
    "streams": Upgrade({"rows": FRAMES}, lambda *_: {"pixel_aspect": 1.0, "lost_keys": {}}),
    AUDIT: Upgrade(WRITES, lambda *_: export_facts([])),
    CLIPS: Upgrade({"padding_spans": PADDING_SPANS}, added={"footage_traces": _traces}),
    "camera_motion": Upgrade({"look": LOOK, "motion_windows": MOTION_WINDOWS}),
    "frame_tables": Upgrade(
        {"frames": FRAMES, "findings": FINDINGS},
        lambda *_: {"pixel_aspect": 1.0},
        {"frames": Derived("scene", _frames_with_scenes)},
    ),
}


class UpgradedOutput(Output):
    """One of a session's outputs. `rows` still tells what is stored."""

    def __init__(self, home: Home, path: str, scan: Callable[[], Output]) -> None:
        """`scan` returns the scan with which the session was last finished."""
        super().__init__(home.outputs, path)
        self._upgrade, self._scan = UPGRADES.get(path.partition("/")[0], UNCHANGED), scan
        self._facts: dict[str, Any] | None = None

    @property
    def facts(self) -> dict[str, Any]:
        if self._facts is None:
            self._facts = self._upgrade.facts(super().facts, self.rows) | super().facts
        return self._facts

    def write(self, result: Result) -> None:
        super().write(result)
        self._facts = None

    @property
    def added(self) -> list[str]:
        """Return the names of the tables that have no file, and are made when they are read."""
        return [name for name in self._upgrade.added if self.rows and name not in self.rows]

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        if name in self.added:
            made = self._upgrade.added[name](self, self._scan())
            return made.select(columns) if columns else made
        if (shape := self._upgrade.shapes.get(name)) is None:
            return super().table(name, columns)
        wanted = pa.schema(map(shape.field, columns or shape.names))
        if name not in self.rows:
            return wanted.empty_table()
        if (later := self._upgrade.derived.get(name)) is None:
            stored = super().table(name, columns)
            return stored if stored.schema.equals(wanted, check_metadata=True) else conform(wanted, stored)
        stored = super().table(name, [*{*wanted.names, later.column}])
        if later.column not in stored.column_names:
            stored = later.derive({each: Output.table(self, each) for each in self.rows}, self._scan())
        return conform(wanted, stored)

    def read(self, names: Iterable[str] | None = None) -> Result:
        return super().read(names or (self.rows and {*self.rows, *self._upgrade.shapes}))
