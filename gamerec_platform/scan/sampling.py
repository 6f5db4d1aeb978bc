"""Which frames are sampled, and the form in which they are kept."""

import math

import av
import numpy as np
import pyarrow as pa

from gamerec_platform.media.samples import depth_sample, model_sample, picture_sample
from gamerec_platform.schemas import INT, schema
from gamerec_platform.settings.recordings import SampleSettings

TAKEN = schema(frame=INT, is_blank=pa.bool_(), rgb_jpeg=pa.binary(), model_png=pa.binary(), depth_codes=pa.binary())


def sample_frames(frames: int, fps: float, settings: SampleSettings) -> np.ndarray:
    """The middles of equal parts of the session."""
    count = min(frames, max(settings.at_least, math.ceil(round(frames / fps / settings.every_s, 6))))
    return (2 * np.arange(count) + 1) * frames // (2 * max(count, 1))


class Samples:
    def __init__(self, planned: np.ndarray) -> None:
        self.planned = set(planned.tolist())
        self._rows: list[dict[str, object]] = []

    def offer(self, frame: int, picture: av.VideoFrame | None, codes: np.ndarray | None) -> None:
        if picture is not None and frame in self.planned:
            jpeg, is_blank = picture_sample(picture)
            depth = None if codes is None else depth_sample(codes)
            images = {"rgb_jpeg": jpeg, "model_png": model_sample(picture), "depth_codes": depth}
            self._rows.append({"frame": frame, "is_blank": is_blank, **images})

    def table(self) -> pa.Table:
        return pa.Table.from_pylist(self._rows, TAKEN)
