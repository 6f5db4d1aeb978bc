"""LeRobot v3, with one episode a clip.

Its rows are numbered without a gap across the dataset, and its action vector lists every key in use. Neither is known
until it is clear which sessions succeed. So each session stages its rows, and the tables are assembled last.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.media.depth import CODES
from gamerec_platform.model.schemas import AUDITED_STREAMS, FLAG, INT, TEXT
from gamerec_platform.outputs.export.encoder import CODEC, PIXEL_FORMAT
from gamerec_platform.outputs.export.folder import ExportFolder
from gamerec_platform.outputs.export.lerobot.features import Feature, Statistics, Vocabulary, row_features
from gamerec_platform.outputs.export.lerobot.parts import (
    ALL_DATA,
    DATA,
    DEPTH,
    EPISODES,
    FILES_A_CHUNK,
    FOLDERS,
    INFO,
    MAPS_AT_ONCE,
    MASKS,
    PICTURE,
    STAGED_DEPTH,
    STAGED_PIXELS,
    STAGED_ROWS,
    STATS,
    TASKS,
    VIDEO,
    encode_depth,
)
from gamerec_platform.outputs.export.plan import Plan, PlannedSession

FORMAT_VERSION = "v3.0"
IMAGE_AXES = ["height", "width", "channels"]
# The loader reads the tasks with pandas, and takes each one's text from the index.
TASK_AS_INDEX = {
    "index_columns": ["task"],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": stored, "metadata": None}
        for name, kind, stored in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}
IMAGE = pa.struct({"bytes": pa.binary(), "path": TEXT})
NO_DEPTH = CODES - 1  # the code of the sky, which has no distance under any transform
Part = tuple[PlannedSession, int]


def write_metadata(
    root: Path,
    plan: Plan,
    episodes: pa.Table,
    titles: Sequence[str],
    features: Mapping[str, Feature],
    statistics: Mapping[str, Statistics],
) -> None:
    (root / EPISODES).parent.mkdir(parents=True)
    pq.write_table(episodes, root / EPISODES)
    tasks = pa.table({"task_index": np.arange(len(titles)), "task": titles})
    pq.write_table(tasks.replace_schema_metadata({"pandas": json.dumps(TASK_AS_INDEX)}), root / TASKS)
    cameras = _cameras(plan)
    info = {
        "codebase_version": FORMAT_VERSION,
        "robot_type": None,
        "fps": plan.options.fps,
        "total_episodes": len(episodes),
        "total_frames": int(episodes["length"].to_numpy().sum()),
        "total_tasks": len(titles),
        "chunks_size": FILES_A_CHUNK,
        "data_files_size_in_mb": 100,  # these two only guide LeRobot's own writers
        "video_files_size_in_mb": 200,
        "splits": {episodes["split"][0].as_py(): f"0:{len(episodes)}"},
        "data_path": DATA,
        "video_path": VIDEO,
        "features": cameras | {name: feature.declaration() for name, feature in features.items()},
    }
    summaries = {name: each.summary((-1, 1, 1) if name in cameras else (-1,)) for name, each in statistics.items()}
    for name, document in ((INFO, info), (STATS, summaries)):
        (root / name).write_text(json.dumps(document, indent=1), "ascii")


def _cameras(plan: Plan) -> dict[str, dict[str, Any]]:
    width, height = plan.size
    video = {"height": height, "width": width, "codec": CODEC, "pix_fmt": PIXEL_FORMAT, "fps": plan.options.fps}
    info = {f"video.{name}": value for name, value in video.items()} | {"video.channels": 3, "has_audio": False}
    cameras = {PICTURE: {"dtype": "video", "shape": [height, width, 3], "names": IMAGE_AXES, "info": info}}
    if plan.options.depth:
        # Given a unit, the loader would scale the codes as if they were distances.
        depth = {"is_depth_map": True}
        cameras[DEPTH] = {"dtype": "image", "shape": [height, width, 1], "names": IMAGE_AXES, "info": depth}
    return cameras


def assemble(folder: ExportFolder, plan: Plan, parts: Sequence[Part]) -> dict[str, int]:
    """Return the files that it wrote, with their sizes. All splits get the same features."""
    vocabulary = Vocabulary.of(pq.ParquetFile(_staged(folder, STAGED_ROWS, part)).read() for part in parts)
    with folder.draft("tables") as draft:
        for split, prefix in FOLDERS.items():
            if own := [part for part in parts if part[0].description.split == split]:
                _write_split(folder, plan, own, vocabulary, draft / prefix)
            for earlier in folder.path.glob(prefix + ALL_DATA):  # the loader reads every table that it finds
                earlier.unlink()
        return folder.publish(draft)


def _staged(folder: ExportFolder, template: str, part: Part) -> Path:
    return folder.path / template.format(session=part[0].number, part=part[1])


def _write_split(folder: ExportFolder, plan: Plan, parts: Sequence[Part], vocabulary: Vocabulary, root: Path) -> None:
    titles = sorted({session.description.title for session, _ in parts})
    statistics: dict[str, Statistics] = defaultdict(Statistics)
    episodes, rows_before, episodes_before = [], 0, 0
    for place, part in enumerate(parts):
        description, rows = part[0].description, pq.ParquetFile(_staged(folder, STAGED_ROWS, part)).read()
        index, starts = rows_before + np.arange(len(rows)), np.flatnonzero(np.diff(rows["end_frame"], prepend=-1))
        numbers = episodes_before + np.arange(len(starts))
        features = row_features(rows, description, vocabulary, plan.options.depth)
        features |= _numbering(plan, index, starts, numbers, titles.index(description.title))
        features |= {mask: features[name].known() for name, mask in MASKS.items()}
        for name, feature in features.items():
            statistics[name].add(feature.values)
        features |= {name: features[name].filled() for name in MASKS}
        chunk, file = divmod(place, FILES_A_CHUNK)
        table = pa.table({name: feature.column() for name, feature in features.items()})
        depth = _staged(folder, STAGED_DEPTH, part) if description.depth else None
        _write_data(root / DATA.format(chunk_index=chunk, file_index=file), plan, table, depth)
        episodes.append(
            _episodes(plan, part, rows, index, starts, chunk, file).add_column(0, "episode_index", [numbers])
        )
        rows_before, episodes_before = rows_before + len(rows), episodes_before + len(starts)
        with np.load(_staged(folder, STAGED_PIXELS, part)) as pixels:
            for camera, values in pixels.items():
                statistics[camera].add(values / 255 if camera == PICTURE else values)
    write_metadata(root, plan, pa.concat_tables(episodes), titles, features, statistics)


def _numbering(plan: Plan, index: np.ndarray, starts: np.ndarray, numbers: np.ndarray, task: int) -> dict[str, Feature]:
    """`starts` has the part's row at which each episode begins, and `numbers` its place among all episodes."""
    lengths = np.diff(starts, append=len(index))
    episode, row = np.repeat(numbers, lengths), np.arange(len(index)) - np.repeat(starts, lengths)
    columns = {
        "timestamp": (row / plan.options.fps).astype(np.float32),
        "frame_index": row,
        "episode_index": episode,
        "index": index,
        "task_index": np.full_like(index, task),
    }
    return {name: Feature(values[:, None]) for name, values in columns.items()}


def _write_data(path: Path, plan: Plan, table: pa.Table, depth: Path | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not plan.options.depth:
        pq.write_table(table, path)
        return
    with pq.ParquetWriter(path, table.schema.append(pa.field(DEPTH, IMAGE))) as writer:
        start = 0
        for files in _depth_files(depth, plan.size, len(table)):
            images = pa.StructArray.from_arrays([files, pa.nulls(len(files), TEXT)], fields=list(IMAGE))
            writer.write_table(table.slice(start, len(files)).append_column(DEPTH, images))
            start += len(files)


def _depth_files(staged: Path | None, size: tuple[int, int], rows: int) -> Iterator[pa.Array]:
    if staged is None:  # the loader cannot batch a null image
        blank = encode_depth(np.full(size[::-1], NO_DEPTH, np.uint16))
        yield from (pa.repeat(blank, min(MAPS_AT_ONCE, rows - start)) for start in range(0, rows, MAPS_AT_ONCE))
        return
    with pq.ParquetFile(staged) as file:
        yield from (file.read_row_group(group)["png"].combine_chunks() for group in range(file.num_row_groups))


def _episodes(
    plan: Plan, part: Part, rows: pa.Table, index: np.ndarray, starts: np.ndarray, chunk: int, file: int
) -> pa.Table:
    (session, video_file), length, video = part, np.diff(starts, append=len(rows)), f"videos/{PICTURE}"
    description = session.description
    own = {
        "length": length,
        "dataset_from_index": index[starts],
        "dataset_to_index": index[starts] + length,
        f"{video}/from_timestamp": starts / plan.options.fps,
        f"{video}/to_timestamp": (starts + length) / plan.options.fps,
        "first_frame": rows["frame"].take(starts),
        **{name: rows[name].take(starts) for name in ("end_frame", "clip_id", "caption") if name in rows.column_names},
    }
    shared = {
        "tasks": [description.title],
        "data/chunk_index": chunk,
        "data/file_index": file,
        f"{video}/chunk_index": session.number,
        f"{video}/file_index": video_file,
        "meta/episodes/chunk_index": 0,
        "meta/episodes/file_index": 0,
        **description.model_dump(include={"session_id", "split", "sync_status", "has_input", "has_pose"}),
        "has_depth": description.depth is not None,
        "picture_box": list(description.picture_box or (0, 0, *plan.size)),
        "pose_is_metric": pa.scalar(description.pose_is_metric, FLAG),
        **{f"{name}_lag_frames": pa.scalar(description.lag_frames.get(name), INT) for name in AUDITED_STREAMS},
    }
    return pa.table(own | {name: pa.repeat(value, len(starts)) for name, value in shared.items()})
