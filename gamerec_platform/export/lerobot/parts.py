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

from gamerec_platform.export.clips import SessionClips
from gamerec_platform.export.encoder import write_video
from gamerec_platform.export.lerobot import paths
from gamerec_platform.export.plan import Clip, Plan, PlannedSession
from gamerec_platform.media.pixels import encode_image, rgb

DEPTH_MAPS = pa.schema({"png": pa.binary()})
MAPS_AT_ONCE = 32
SAMPLE_GRID = 16  # pixels a side that a clip's first picture gives to the statistics


def write_part(
    draft: Path, plan: Plan, session: PlannedSession, part: int, clips: Iterable[Clip], footage: SessionClips
) -> None:
    rows_file, depth_file, pixels_file = (
        draft / name.format(session=session.number, part=part)
        for name in (paths.STAGED_ROWS, paths.STAGED_DEPTH, paths.STAGED_PIXELS)
    )
    rows_file.parent.mkdir(parents=True, exist_ok=True)
    rows, pixels = [], defaultdict(list)

    def sample(camera: str, image: np.ndarray) -> None:
        down, across = (max(1, side // SAMPLE_GRID) for side in image.shape[:2])
        grid = np.atleast_3d(image[::down, ::across]).copy()
        pixels[camera].append(grid.reshape(-1, grid.shape[2]))

    def stage_depth(writer: pq.ParquetWriter, maps: Iterator[np.ndarray]) -> None:
        sample(paths.DEPTH, first := next(maps))
        files = map(encode_depth, chain([first], maps))
        while batch := list(islice(files, MAPS_AT_ONCE)):
            writer.write_table(pa.table([batch], DEPTH_MAPS))

    def pictures(depth: pq.ParquetWriter | None) -> Iterator[av.VideoFrame]:
        for clip in clips:
            rows.append(clip.rows.append_column("end_frame", pa.repeat(clip.end_frame, len(clip.rows))))
            for row, picture in enumerate(footage.pictures(clip)):
                if row == 0:
                    sample(paths.PICTURE, rgb(picture, *plan.size))
                yield picture
            if depth:
                stage_depth(depth, footage.depth_maps(clip))

    with ExitStack() as stack:
        depth = session.description.depth and stack.enter_context(pq.ParquetWriter(depth_file, DEPTH_MAPS))
        video = paths.VIDEO.format(video_key=paths.PICTURE, chunk_index=session.number, file_index=part)
        write_video(draft / video, pictures(depth), plan.size, plan.options.fps)
    pq.write_table(pa.concat_tables(rows), rows_file)
    np.savez(pixels_file, allow_pickle=False, **{camera: np.concatenate(each) for camera, each in pixels.items()})


def encode_depth(codes: np.ndarray) -> bytes:
    return encode_image(codes, "PNG", compress_level=1)
