"""One video file's worth of a session: the video itself, and what is staged for the tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.media.images import encode_image, rgb
from gamerec_platform.outputs.export.clips import SessionClips
from gamerec_platform.outputs.export.encoder import write_video
from gamerec_platform.outputs.export.folder import STAGED
from gamerec_platform.outputs.export.plan import Clip, Plan, PlannedSession

PICTURE, DEPTH = "observation.images.screen", "observation.images.depth"
FILES_A_CHUNK = 1000
DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
ALL_DATA = "data/chunk-*/file-*.parquet"
VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"
# LeRobot's training takes every episode of a dataset, so the other splits are datasets of their own inside it.
FOLDERS = {"train": "", "validation": "validation/", "test": "test/"}
# It masks no NaN either. In the two features that it reads, what is absent is 0, and these say where.
MASKS = {"action": "action_mask", "observation.state": "state_mask"}
INFO, STATS, TASKS = "meta/info.json", "meta/stats.json", "meta/tasks.parquet"

STAGED_ROWS = STAGED + "/{session}-{part}.rows.parquet"
STAGED_DEPTH = STAGED + "/{session}-{part}.depth.parquet"
STAGED_PIXELS = STAGED + "/{session}-{part}.pixels.npz"


DEPTH_MAPS = pa.schema({"png": pa.binary()})
MAPS_AT_ONCE = 32
SAMPLE_GRID = 16  # pixels a side that a clip's first picture gives to the statistics


def write_part(
    draft: Path, plan: Plan, session: PlannedSession, part: int, clips: Iterable[Clip], footage: SessionClips
) -> None:
    rows_file, depth_file, pixels_file = (
        draft / name.format(session=session.number, part=part) for name in (STAGED_ROWS, STAGED_DEPTH, STAGED_PIXELS)
    )
    rows_file.parent.mkdir(parents=True, exist_ok=True)
    rows, pixels = [], defaultdict(list)

    def sample(camera: str, image: np.ndarray) -> None:
        down, across = (max(1, side // SAMPLE_GRID) for side in image.shape[:2])
        grid = np.atleast_3d(image[::down, ::across]).copy()
        pixels[camera].append(grid.reshape(-1, grid.shape[2]))

    def stage_depth(writer: pq.ParquetWriter, maps: Iterator[np.ndarray]) -> None:
        sample(DEPTH, first := next(maps))
        files = map(encode_depth, chain([first], maps))
        while batch := list(islice(files, MAPS_AT_ONCE)):
            writer.write_table(pa.table([batch], DEPTH_MAPS))

    def pictures(depth: pq.ParquetWriter | None) -> Iterator[av.VideoFrame]:
        for clip in clips:
            own: dict[str, object] = {"end_frame": clip.end_frame, "caption": clip.caption}
            if clip.picked:
                own["clip_id"] = clip.picked.id_in(session.description)
            rows.append(
                pa.table(
                    dict(zip(clip.rows.column_names, clip.rows.columns, strict=True))
                    | {name: pa.repeat(value, len(clip.rows)) for name, value in own.items()}
                )
            )
            for row, picture in enumerate(footage.pictures(clip)):
                if row == 0:
                    sample(PICTURE, rgb(picture, *plan.size))
                yield picture
            if depth:
                stage_depth(depth, (codes for codes, _ in footage.depth_maps(clip)))

    with ExitStack() as stack:
        depth = session.description.depth and stack.enter_context(pq.ParquetWriter(depth_file, DEPTH_MAPS))
        video = VIDEO.format(video_key=PICTURE, chunk_index=session.number, file_index=part)
        write_video(draft / FOLDERS[session.description.split] / video, pictures(depth), plan.size, plan.options.fps)
    pq.write_table(pa.concat_tables(rows), rows_file)
    np.savez(pixels_file, allow_pickle=False, **{camera: np.concatenate(each) for camera, each in pixels.items()})


def encode_depth(codes: np.ndarray) -> bytes:
    return encode_image(codes, "PNG", compress_level=1)
