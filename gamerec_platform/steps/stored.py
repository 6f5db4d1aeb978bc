"""How later steps read what a scan and the model stored."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.recording import Clock, PictureForm
from gamerec_platform.model.schemas import BIG, FLAG, INT, REAL, TEXT, conform, schema
from gamerec_platform.steps import tuning
from gamerec_platform.store.outputs import Readable, Result

EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES = "scan", "keyframe_index", "raw_samples"  # the scan's three outputs
EVIDENCE_PREFIX = "evidence_"
MEDIA_FILES = schema(
    path=TEXT,
    stream=TEXT,
    sha256=TEXT,
    fault=TEXT,
    frames=BIG,  # for audio, samples
    width=INT,
    height=INT,
    has_audio=FLAG,
    audio_s=REAL,
    damaged_packets=INT,
)
DAMAGED_FRAMES = schema(stream=TEXT, frame=INT)
SOUND_TICKS_A_SECOND = 200
NORMAL_GRIDS = schema(frame=INT, colours=pa.binary())  # These lie on the grid of the tracks' depth.
SIZES = schema(stream=TEXT, frame=INT, width=INT, height=INT)  # of the first frame, and of each that changes it


def stored_clock(scan: Readable) -> Clock:
    """Return the clock of a scan, or of a keyframe index. The index knows the picture's size only before any turn."""
    is_video = pc.field("stream") == "video"
    videos = scan.table("media_files").filter(is_video)
    file_frames = dict(zip(videos["path"].to_pylist(), videos["frames"].to_pylist(), strict=True))
    shown = scan.table("sizes").filter(is_video) if "sizes" in scan.rows else videos[:0]
    size = next(((row["width"], row["height"]) for row in (*shown[:1].to_pylist(), *videos[:1].to_pylist())), (0, 0))
    edges_s = scan.table("clock")["edges_s"].to_numpy()
    form = PictureForm(**noted) if (noted := scan.facts.get("picture_form")) else None
    return Clock(edges_s, scan.facts["fps"], scan.facts["first_pts_s"], file_frames, size, form)


def stored_logs(streams: Readable, of_events: Sequence[str] | None = None) -> Result:
    """Read the output of `streams`. Its input events come packed, and only with these columns if any are named."""
    tables = {name: streams.table(name) for name in streams.rows if name != "input_events"}
    rows = tables["rows"]
    absent = [name for name in rows.column_names[1:] if rows[name].null_count == len(rows)]
    tables["rows"] = conform(rows.schema, rows.drop_columns(absent))  # A stored null takes the memory of a value.
    return Result(tables | {"input_events": streams.packed("input_events", of_events)}, streams.facts)


def scanned_evidence(tables: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    return {name.removeprefix(EVIDENCE_PREFIX): tables[name] for name in tables if name.startswith(EVIDENCE_PREFIX)}


def block_frames(fps: float) -> int:
    """Evidence is gathered and weighed in blocks of this many frames."""
    return max(tuning.MIN_BLOCK_FRAMES, round(tuning.BLOCK_S * fps))


def in_parts(blocks: int, size: int = 256) -> list[slice]:
    """Work on all of a long session's blocks at once would take many times the memory of its result."""
    return [slice(start, min(start + size, blocks)) for start in range(0, blocks, size)]


def embedding_matrix(column: pa.ChunkedArray, width: int | None = None) -> np.ndarray:
    """A float32 row for each vector. The column has no nulls, and its vectors have `width` values if that is given."""
    widths = sorted({*pc.unique(pc.list_value_length(column)).to_pylist(), *([width] if width else [])})
    if len(widths) > 1:
        raise StepError(
            f"embeddings of {' and '.join(map(str, widths))} values come from different models and cannot be "
            "compared; run `gamerec run` on every source with one [embedding] setting"
        )
    values = pc.list_flatten(column).to_numpy().astype(np.float32, copy=False)
    return values.reshape(len(column), widths[0] if widths else 0)
