"""How later steps read what a scan and the model stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.errors import StepError
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import BIG, FLAG, INT, REAL, TEXT, schema
from gamerec_platform.steps import tuning
from gamerec_platform.store.outputs import Readable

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
SIZES = schema(stream=TEXT, frame=INT, width=INT, height=INT)  # of the first frame, and of each that changes it


def stored_clock(scan: Readable) -> Clock:
    """Return the clock of a scan, or of a keyframe index. The index knows the picture's size only before any turn."""
    is_video = pc.field("stream") == "video"
    videos = scan.table("media_files").filter(is_video)
    file_frames = dict(zip(videos["path"].to_pylist(), videos["frames"].to_pylist(), strict=True))
    shown = scan.table("sizes").filter(is_video) if "sizes" in scan.rows else videos[:0]
    size = next(((row["width"], row["height"]) for row in (*shown[:1].to_pylist(), *videos[:1].to_pylist())), (0, 0))
    edges_s = scan.table("clock")["edges_s"].to_numpy()
    return Clock(edges_s, scan.facts["fps"], scan.facts["first_pts_s"], file_frames, size)


def scanned_evidence(tables: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    return {name.removeprefix(EVIDENCE_PREFIX): tables[name] for name in tables if name.startswith(EVIDENCE_PREFIX)}


def block_frames(fps: float) -> int:
    """Evidence is gathered and weighed in blocks of this many frames."""
    return max(tuning.MIN_BLOCK_FRAMES, round(tuning.BLOCK_S * fps))


def in_parts(blocks: int, size: int = 256) -> list[slice]:
    """Work on all of a long session's blocks at once would take many times the memory of its result."""
    return [slice(start, min(start + size, blocks)) for start in range(0, blocks, size)]


# The form in which tracks are kept. Every picture is squeezed to one size, whatever its shape.
TRACK_SIZE, TRACK_POINTS, TRACK_STEPS, DEPTH_GRID = (320, 180), 60, 10, (48, 27)
TRACK_CELL = 20  # pixels; it divides both sides, and holds one point at most
_TICKS_A_PIXEL, _LOST = 16, np.iinfo(np.int16).min


def track_offsets(fps: float) -> np.ndarray:
    """The frames of a block, from its first, in which points are looked for."""
    return np.linspace(0, block_frames(fps), TRACK_STEPS + 1).round().astype(int)


@dataclass(frozen=True)
class Tracks:
    SCHEMA: ClassVar = schema(start_frame=INT, steps=pa.binary(), depth=pa.binary())

    offsets: np.ndarray
    points: np.ndarray  # (blocks, offsets, points, 2); NaN once a point is lost
    grids: np.ndarray  # (blocks, rows, columns): the top 8 bits of the depth codes in each block's first row
    has_depth: np.ndarray

    @staticmethod
    def row(start: int, points: np.ndarray, codes: np.ndarray) -> dict[str, object]:
        """Each point's steps, with the low bytes apart from the high ones, compress to a third of its places."""
        ticks = np.full((TRACK_STEPS + 1, TRACK_POINTS, 2), np.nan)
        ticks[: len(points)] = np.rint(points * _TICKS_A_PIXEL)
        steps = np.nan_to_num(np.diff(ticks, axis=0, prepend=0), nan=_LOST).astype("<i2")
        depth = (codes.clip(0, 1023) // 4).astype(np.uint8).tobytes() or None
        return {"start_frame": start, "steps": steps.view(np.uint8).reshape(-1, 2).T.tobytes(), "depth": depth}

    @staticmethod
    def codes(grids: np.ndarray) -> np.ndarray:
        """The middle of the four codes that each value stands for. The ends stay the ends."""
        return grids * np.float32(1023 / 255)

    @classmethod
    def read(cls, table: pa.Table, blocks: int, fps: float) -> Self:
        own, shape = table["start_frame"].to_numpy() // block_frames(fps), (TRACK_STEPS + 1, TRACK_POINTS, 2)
        own = own[own < blocks]  # they rise
        points = np.full((blocks, *shape), np.nan, np.float32)
        grids, has_depth = np.zeros((blocks, *DEPTH_GRID[::-1]), np.uint8), np.zeros(blocks, bool)
        for part in in_parts(len(own)):
            rows, places = table[part], own[part]
            planes = np.frombuffer(b"".join(rows["steps"].to_pylist()), np.uint8).reshape(-1, 2, np.prod(shape))
            steps = planes.mT.copy().view("<i2").reshape(-1, *shape)
            points[places] = np.where(steps == _LOST, np.nan, steps / np.float32(_TICKS_A_PIXEL)).cumsum(axis=1)
            has_depth[with_depth := places[np.asarray(rows["depth"].is_valid())]] = True
            stored = np.frombuffer(b"".join(rows["depth"].drop_null().to_pylist()), np.uint8)
            grids[with_depth] = stored.reshape(-1, *DEPTH_GRID[::-1])
        return cls(track_offsets(fps), points, grids, has_depth)


THUMBNAIL_SIZE = (160, 90)


@dataclass(frozen=True)
class Stills:
    """The edges of the picture and of the depth in a few frames, at the size of a thumbnail."""

    SCHEMA: ClassVar = schema(frame=INT, edges=pa.binary())
    STEPS: ClassVar = 3  # Four levels of strength are enough, and compress well.

    frames: np.ndarray
    pictures: np.ndarray  # (stills, rows, columns), from 0 to 1
    depths: np.ndarray

    @classmethod
    def row(cls, frame: int, picture: np.ndarray, depth: np.ndarray) -> dict[str, object]:
        high, low = (np.rint(edges * cls.STEPS).astype(np.uint8) for edges in (picture, depth))
        return {"frame": frame, "edges": (high * (cls.STEPS + 1) + low).tobytes()}

    @classmethod
    def read(cls, table: pa.Table) -> Self:
        both = np.frombuffer(b"".join(table["edges"].to_pylist()), np.uint8).reshape(-1, *THUMBNAIL_SIZE[::-1])
        pictures, depths = (levels / np.float32(cls.STEPS) for levels in np.divmod(both, cls.STEPS + 1))
        return cls(table["frame"].to_numpy(), pictures, depths)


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
