"""Camera motion of reference trajectories, to set beside a release's."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from gamerec_platform.errors import UsageError
from gamerec_platform.motion.trajectory_files import read_trajectory
from gamerec_platform.motion.windows import measure_windows, window_length
from gamerec_platform.schemas import conform
from gamerec_platform.schemas.release_tables import REFERENCE_WINDOWS
from gamerec_platform.settings.analysis import MotionSettings
from gamerec_platform.store.location import MAX_FOLDER_DEPTH, LocalLocation

GAP_FACTOR = 20  # A step this many times the usual interval is a gap: the tracker lost the camera.
SUFFIXES = (".txt", ".tum")
TUM_LISTINGS = ("rgb.txt", "depth.txt", "accelerometer.txt")  # These lie beside groundtruth.txt and hold no poses.


def reference_windows(references: Mapping[str, Path], settings: MotionSettings) -> pa.Table:
    """REFERENCE_WINDOWS for TUM or RealEstate10K files, or folders of them, by the reference's name."""
    tables = [REFERENCE_WINDOWS.empty_table()]
    for reference, source in sorted(references.items()):
        for name, path in _trajectory_files(reference, Path(source)).items():
            trajectory = read_trajectory(path)
            if len(trajectory.times_s) < 2:
                continue
            interval_s = float(np.median(np.diff(trajectory.times_s)))
            length = window_length(settings.window_s, 1 / interval_s)
            windows = measure_windows(trajectory, length, GAP_FACTOR * interval_s)
            is_metric = trajectory.positions is not None
            tables.append(
                conform(REFERENCE_WINDOWS, windows, reference=reference, trajectory=name, is_metric=is_metric)
            )
    return pa.concat_tables(tables).combine_chunks()


def _trajectory_files(reference: str, source: Path) -> dict[str, Path]:
    if source.is_file():
        return {source.name: source}
    if not source.is_dir():
        raise UsageError(f"reference '{reference}': {source} is not a local file or folder")
    names = [entry.path for entry in LocalLocation(source).walk()]
    if too_deep := next((name for name in names if name.endswith("/")), None):
        raise UsageError(f"reference '{reference}': {source / too_deep} lies too deep; the limit is {MAX_FOLDER_DEPTH}")
    files = {
        name: path
        for name in names
        if (path := source / name).suffix.lower() in SUFFIXES and path.name not in TUM_LISTINGS and path.name[0] != "."
    }
    if not files:
        raise UsageError(f"reference '{reference}': {source} holds no {' or '.join(SUFFIXES)} file")
    return files
