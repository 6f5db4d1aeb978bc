"""How later steps read what a scan and the model stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import BIG, FLAG, INT, REAL, TEXT, schema
from gamerec_platform.store.outputs import Output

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
# A scan of version 1 has neither of these.
DAMAGED_FRAMES = schema(stream=TEXT, frame=INT)
SIZES = schema(stream=TEXT, frame=INT, width=INT, height=INT)  # of the first frame, and of each that changes it


def scanned_clock(tables: Mapping[str, pa.Table], facts: Mapping[str, Any]) -> Clock:
    videos = tables["media_files"].filter(pc.field("stream") == "video")
    file_frames = dict(zip(videos["path"].to_pylist(), videos["frames"].to_pylist(), strict=True))
    return Clock(tables["clock"]["edges_s"].to_numpy(), facts["fps"], facts["first_pts_s"], file_frames)


def stored_clock(output: Output) -> Clock:
    return scanned_clock(output.read(["media_files", "clock"]).tables, output.facts)


def scanned_evidence(tables: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    return {name.removeprefix(EVIDENCE_PREFIX): tables[name] for name in tables if name.startswith(EVIDENCE_PREFIX)}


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
