"""Find the stretches of new sessions that are no new play: padding, and footage that was there before."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

from gamerec_platform.catalog.models import load_models
from gamerec_platform.catalog.sources import relation
from gamerec_platform.model.schemas import AUDITS, FILES, FOOTAGE_TRACES, conform
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.steps.declaration import AUDIT, CLIPS
from gamerec_platform.store.outputs import Readable

Outputs = Mapping[str, Readable]  # A session's, by name. Only those in COMPARED are read.
Span = tuple[float, float]
COMPARED = {AUDIT: ("audits", "files"), CLIPS: ("footage_traces", "padding_spans")}
PADDING_IN_WORDS = {
    "idle": "The player is idle.",
    "stuck": "A key is held, and the picture goes nowhere.",
    "pan": "The view pans without end.",
    "macro": "The input repeats like a macro.",
    "loop": "The footage repeats an earlier part of the session.",
}
NEW, OWNED = "new:", "owned:"  # The same id may stand on both sides.
REPEATS = f"""
with stg_ranks as (
    select * replace (row_number() over (order by starts_with(session_id, '{NEW}'), place) as place) from ({{ranks}})
)
select session_id, original_session_id, start_s, end_s, offset_s from ({{repeats}}\n)
where starts_with(session_id, '{NEW}')
order by all
"""


@dataclass(frozen=True)
class Padding:
    kind: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Repeat:
    start_s: float
    end_s: float
    original_session_id: str
    offset_s: float  # What to add to a time to get the original's.
    is_owned: bool  # If not, the original came with it.


@dataclass(frozen=True)
class Filler:
    """What one session holds besides new play. Time that is both padding and repeated counts as padding."""

    padding: tuple[Padding, ...] = ()
    repeats: tuple[Repeat, ...] = ()

    @property
    def spans(self) -> list[Span]:
        return [(each.start_s, each.end_s) for own in (self.padding, self.repeats) for each in own]

    @property
    def padding_s(self) -> float:
        return length_s((each.start_s, each.end_s) for each in self.padding)

    @property
    def repeated_s(self) -> float:
        return max(length_s(self.spans) - self.padding_s, 0)

    def covers(self, times_s: np.ndarray) -> np.ndarray:
        starts, ends = np.reshape(self.spans, (-1, 2)).T
        return ((starts <= times_s[:, None]) & (times_s[:, None] < ends)).any(axis=1)

    def overlap_s(self, spans: list[Span]) -> float:
        """Return how much of these spans is no new play."""
        return length_s(spans) + length_s(self.spans) - length_s(spans + self.spans)


def length_s(spans: Iterable[Span]) -> float:
    """Return the time that the spans cover, where time in several of them counts once."""
    starts, ends = np.array(sorted(spans), float).reshape(-1, 2).T
    covered_until = np.maximum.accumulate(np.append(-np.inf, ends))[:-1]
    return float((ends - np.maximum(starts, covered_until)).clip(0).sum())


def find_filler(new: Mapping[str, Outputs], owned: Mapping[str, Outputs]) -> dict[str, Filler]:
    """Return the filler of each new session that has clips. Of two that show the same, an owned one is the original."""
    new, owned = ({name: own for name, own in side.items() if _has_clips(own)} for side in (new, owned))
    padding = {
        name: [Padding(**row) for row in own[CLIPS].table("padding_spans", ["kind", "start_s", "end_s"]).to_pylist()]
        for name, own in new.items()
    }
    repeats: dict[str, list[Repeat]] = {name: [] for name in new}
    both = {NEW + name: own for name, own in new.items()} | {OWNED + name: own for name, own in owned.items()}
    for copy, original, start_s, end_s, offset_s in _repeats(both) if new else ():
        name = copy.removeprefix(NEW)
        if copy == original:
            padding[name].append(Padding("loop", start_s, end_s))
        else:
            is_owned = original.startswith(OWNED)
            repeats[name].append(Repeat(start_s, end_s, original.partition(":")[2], offset_s, is_owned))
    return {
        name: Filler(tuple(sorted(padding[name], key=lambda each: each.start_s)), tuple(repeats[name])) for name in new
    }


def listed_filler(fillers: Mapping[str, Filler]) -> dict[str, list[dict[str, object]]]:
    """Return every stretch, as it is written in JSON."""
    return {
        "padding": [{"session_id": name} | asdict(each) for name, own in fillers.items() for each in own.padding],
        "repeats": [{"session_id": name} | asdict(each) for name, own in fillers.items() for each in own.repeats],
    }


def _has_clips(outputs: Outputs) -> bool:
    return CLIPS in outputs and bool(outputs[CLIPS].rows)


def _repeats(sessions: Mapping[str, Outputs]) -> list[tuple[str, str, float, float, float]]:
    """Run the catalog's own models on these sessions, so that there is one detector."""

    def gathered(output: str, table: str, shape: pa.Schema, *columns: str) -> pa.Table:
        parts = [own[output].table(table, columns) for own in sessions.values()]
        names = pa.array(sessions, pa.string()).take(np.repeat(np.arange(len(parts)), [len(part) for part in parts]))
        return conform(shape, pa.concat_tables(parts).append_column("session_id", names))

    sources = {
        "audits": gathered(AUDIT, "audits", AUDITS, "sync_status", "width", "height", "fps", "duration_s"),
        "files": gathered(AUDIT, "files", FILES, "path", "stream", "sha256"),
        "footage_traces": gathered(CLIPS, "footage_traces", FOOTAGE_TRACES, *FOOTAGE_TRACES.names[1:]),
    }
    models = {model.name: model for model in load_models()}
    with duckdb.connect() as db:
        source = partial(relation, db, sources, union_by_name=False)
        ranks, repeats = (models[name].sql(source, MotionSettings()) for name in ("stg_ranks", "stg_repeats"))
        return db.execute(REPEATS.format(ranks=ranks, repeats=repeats)).fetchall()
