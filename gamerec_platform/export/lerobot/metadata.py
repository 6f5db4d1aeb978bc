"""The files under `meta/`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.export.encoder import CODEC, PIXEL_FORMAT
from gamerec_platform.export.lerobot import paths
from gamerec_platform.export.lerobot.features import Feature
from gamerec_platform.export.lerobot.statistics import Statistics
from gamerec_platform.export.options import SPLITS
from gamerec_platform.export.plan import Plan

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


def write_metadata(
    root: Path,
    plan: Plan,
    episodes: pa.Table,
    titles: Sequence[str],
    features: Mapping[str, Feature],
    statistics: Mapping[str, Statistics],
) -> None:
    (root / paths.EPISODES).parent.mkdir(parents=True)
    pq.write_table(episodes, root / paths.EPISODES)
    tasks = pa.table({"task_index": np.arange(len(titles)), "task": titles})
    pq.write_table(tasks.replace_schema_metadata({"pandas": json.dumps(TASK_AS_INDEX)}), root / paths.TASKS)
    cameras = _cameras(plan)
    info = {
        "codebase_version": FORMAT_VERSION,
        "robot_type": None,
        "fps": plan.options.fps,
        "total_episodes": len(episodes),
        "total_frames": len(episodes) * plan.options.clip_rows,
        "total_tasks": len(titles),
        "chunks_size": paths.FILES_A_CHUNK,
        "data_files_size_in_mb": 100,  # these two only guide LeRobot's own writers
        "video_files_size_in_mb": 200,
        "splits": _split_ranges(episodes["split"].to_numpy()),
        "data_path": paths.DATA,
        "video_path": paths.VIDEO,
        "features": cameras | {name: feature.declaration() for name, feature in features.items()},
    }
    summaries = {name: each.summary((-1, 1, 1) if name in cameras else (-1,)) for name, each in statistics.items()}
    for name, document in ((paths.INFO, info), (paths.STATS, summaries)):
        (root / name).write_text(json.dumps(document, indent=1), "ascii")


def _split_ranges(splits: np.ndarray) -> dict[str, str]:
    places = {split: np.flatnonzero(splits == split) for split in SPLITS}
    return {split: f"{own[0]}:{own[-1] + 1}" for split, own in places.items() if own.size}


def _cameras(plan: Plan) -> dict[str, dict[str, Any]]:
    width, height = plan.size
    video = {"height": height, "width": width, "codec": CODEC, "pix_fmt": PIXEL_FORMAT, "fps": plan.options.fps}
    info = {f"video.{name}": value for name, value in video.items()} | {"video.channels": 3, "has_audio": False}
    cameras = {paths.PICTURE: {"dtype": "video", "shape": [height, width, 3], "names": IMAGE_AXES, "info": info}}
    if plan.options.depth:
        # Given a unit, the loader would scale the codes as if they were distances.
        depth = {"is_depth_map": True}
        cameras[paths.DEPTH] = {"dtype": "image", "shape": [height, width, 1], "names": IMAGE_AXES, "info": depth}
    return cameras
