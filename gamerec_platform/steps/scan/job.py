"""What a scan is asked for: which stretches a quick one decodes, and which frames are sampled."""

import math
from dataclasses import dataclass
from itertools import pairwise

import av
import numpy as np
import pyarrow as pa

from gamerec_platform.media.samples import model_sample, picture_sample
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.schemas import INT, schema
from gamerec_platform.model.settings import Decoder, SampleSettings
from gamerec_platform.store.outputs import Result
from gamerec_platform.store.storage import Storage

STRETCH_S = 8
FEWEST, MOST = 4, 12  # three cannot tell a slow drift from a slip
SESSION_S_A_STRETCH = 240
WHOLE_UP_TO_S = 60  # skipping parts of so short a session saves little and costs much evidence
TAKEN = schema(frame=INT, is_blank=pa.bool_(), rgb_jpeg=pa.binary(), model_png=pa.binary(), depth_codes=pa.binary())


@dataclass(frozen=True)
class ScanJob:
    recording: RecordingInfo
    storage: Storage
    samples: SampleSettings | None = None  # None takes none
    quick: bool = False
    threads: int = 0  # that decode; 0 is for all cores
    decoder: Decoder = "cpu"
    takes_evidence: bool = True  # without, packets are counted and only the samples are decoded
    index: Result | None = None  # of an earlier scan, which spares the counting too


def quick_stretches(packet_bytes: np.ndarray, keyframes: np.ndarray, fps: float) -> list[tuple[int, int]]:
    """The session's start and end, where drift is largest, and the busiest stretch of each part between them."""
    frames, length = len(packet_bytes), round(STRETCH_S * fps)
    if frames <= WHOLE_UP_TO_S * fps:
        return [(0, frames)]
    count = int(np.clip(frames / fps / SESSION_S_A_STRETCH, FEWEST, MOST))
    bounds = np.linspace(length, frames - length, count - 1).astype(int)
    starts = [busiest_start(packet_bytes, keyframes, low, high - length, length) for low, high in pairwise(bounds)]
    return [(start, start + length) for start in (0, *starts, frames - length)]


def busiest_start(packet_bytes: np.ndarray, keyframes: np.ndarray, low: int, high: int, length: int) -> int:
    """Return the frame, from `low` to `high`, from which so many frames take the most bytes.

    A picture that moves takes more bits than one that rests, and only a moving picture can show a lag.
    """
    summed = np.append(0, np.cumsum(packet_bytes[low : high + length]))
    choices = keyframes[(keyframes >= low) & (keyframes <= high)] - low  # From a keyframe no frame is decoded in vain.
    choices = choices if choices.size else np.arange(high - low + 1)
    return int(low + choices[np.argmax(summed[choices + length] - summed[choices])])


def sample_frames(frames: int, fps: float, settings: SampleSettings) -> np.ndarray:
    """The middles of equal parts of the session."""
    count = min(frames, max(settings.at_least, math.ceil(round(frames / fps / settings.every_s, 6))))
    return (2 * np.arange(count) + 1) * frames // (2 * max(count, 1))


def picture_columns(picture: av.VideoFrame) -> dict[str, object]:
    jpeg, is_blank = picture_sample(picture)
    return {"is_blank": is_blank, "rgb_jpeg": jpeg, "model_png": model_sample(picture)}
