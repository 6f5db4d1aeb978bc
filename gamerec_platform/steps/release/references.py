"""The camera motion of reference trajectories, to set beside a release's."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.reading.lines import MAX_LINE_CHARACTERS
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.schemas import REFERENCE_WINDOWS, conform
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.steps.declaration import ReleaseInputs, Step
from gamerec_platform.steps.motion.windows import Trajectory, measure_windows, window_length
from gamerec_platform.store.location import MAX_FOLDER_DEPTH, LocalLocation
from gamerec_platform.store.outputs import Result

TUM_WIDTH, REAL_ESTATE_WIDTH = 8, 19
FORMATS = {
    TUM_WIDTH: "TUM (time tx ty tz qx qy qz qw)",
    REAL_ESTATE_WIDTH: "RealEstate10K (microseconds, six intrinsics, a 3×4 matrix)",
}
VIEW_FIRST = [2, 0, 1]  # Both formats look along the camera's z axis.
ROUNDING = 0.02  # How far a rotation that was written with few digits may be from a true one.
GAP_FACTOR = 20  # A step this many times the usual interval is a gap: the tracker lost the camera.
SUFFIXES = (".txt", ".tum")
TUM_LISTINGS = ("rgb.txt", "depth.txt", "accelerometer.txt")  # These lie beside groundtruth.txt and hold no poses.


def read_trajectory(path: Path) -> Trajectory:
    """The format is told by the number of values on a line."""
    from scipy.spatial.transform import Rotation

    line_numbers, rows = _numbers(path)

    def refuse(is_wrong: np.ndarray, cause: str) -> None:
        if is_wrong.any():
            raise ContentError(str(path), cause, line_numbers[is_wrong.argmax()])

    refuse(~np.isfinite(rows).all(axis=1), "a value is not finite")
    refuse(np.diff(rows[:, 0], prepend=-np.inf) < 0, "the time is earlier than that of the pose before")
    is_last_at_its_time = np.diff(rows[:, 0], append=np.inf) > 0  # Rounded timestamps can repeat.
    if rows.shape[1] == TUM_WIDTH:
        refuse(abs(np.linalg.norm(rows[:, 4:], axis=1) - 1) > ROUNDING, "the quaternion is not of unit length")
        rows = rows[is_last_at_its_time]
        return Trajectory(rows[:, 0], Rotation.from_quat(rows[:, 4:]).as_matrix()[:, :, VIEW_FIRST], rows[:, 1:4])

    to_camera = rows[:, 7:].reshape(-1, 3, 4)[:, :, :3]
    to_world = to_camera.transpose(0, 2, 1)
    refuse(abs(to_world @ to_camera - np.eye(3)).max(axis=(1, 2)) > ROUNDING, "the matrix does not hold a rotation")
    # Each clip has a scale of its own, so its positions say nothing about speed.
    return Trajectory(rows[is_last_at_its_time, 0] / 1e6, to_world[is_last_at_its_time][:, :, VIEW_FIRST], None)


def _numbers(path: Path) -> tuple[list[int], np.ndarray]:
    """The number of each line that holds a pose, and its values."""
    rows: dict[int, list[float]] = {}
    expected = FORMATS
    for number, line in _lines(path):
        words = line.partition("#")[0].replace(",", " ").split()
        if not words or (not rows and "://" in words[0]):
            continue
        if len(words) not in expected:
            needs = " or ".join(f"{width} for {name}" for width, name in expected.items())
            raise ContentError(str(path), f"{len(words)} values, where a pose has {needs}", number)
        expected = {len(words): FORMATS[len(words)]}
        try:
            rows[number] = list(map(float, words))
        except ValueError as error:
            raise ContentError(str(path), str(error), number) from error
    if not rows:
        raise ContentError(str(path), "holds no poses")
    return list(rows), np.array(list(rows.values()))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise ContentError(str(path), "is longer than 1 MiB, which is the limit", number)
                yield number, line
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ContentError(str(path), "not UTF-8 text") from error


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


def _paths(inputs: ReleaseInputs) -> dict[str, Path]:
    return {name: Path(path) for name, path in inputs.settings.card.references.items()}


def _settings(inputs: ReleaseInputs) -> object:
    files = {name: [LocalLocation(path).stat(), *LocalLocation(path).walk()] for name, path in _paths(inputs).items()}
    return files, inputs.settings.motion.window_s


STEP = Step[ReleaseInputs](
    name="reference_motion",
    version=2,
    description="Motion windows of the reference trajectories that the settings name.",
    scope="home",
    applies=lambda inputs: bool(inputs.settings.card.references),
    settings=_settings,
    writes={"reference_windows": REFERENCE_WINDOWS},
    run=lambda inputs: Result({"reference_windows": reference_windows(_paths(inputs), inputs.settings.motion)}),
    previews=lambda output: {"preview": output.table("reference_windows")},
)
