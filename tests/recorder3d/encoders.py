"""Video and depth encoders that take one frame at a time, on one thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from tests.recorder.engine_layout import FAR, K
from tests.recorder.media import REPEATABLE
from tests.recorder3d.spec import Spec

NEAR_CM = 3
Sink = Callable[[np.ndarray], None]


@contextmanager
def video(path: Path, spec: Spec, crf: float) -> Iterator[Sink]:
    options = {"crf": str(crf), "g": str(2 * spec.fps), "preset": "veryfast", "threads": "1"} | REPEATABLE
    with _stream(path, "mp4", "libx264", "yuv420p", spec, options) as put:
        yield lambda rgb: put(av.VideoFrame.from_ndarray(rgb, "rgb24"))


@contextmanager
def depth(path: Path, spec: Spec) -> Iterator[Sink]:
    """Takes metres, and writes transform 2's codes as the luma plane of raw HEVC."""
    params = f"log-level=none:crf=16:keyint={2 * spec.fps}:range=full:pools=none:frame-threads=1"
    with _stream(path, "hevc", "libx265", "yuv420p10le", spec, {"preset": "superfast", "x265-params": params}) as put:
        yield lambda metres: put(_codes(metres))


def _codes(metres: np.ndarray) -> av.VideoFrame:
    q = np.log1p(metres * (K * 100 / (FAR * NEAR_CM))) / np.float32(np.log1p(K))
    frame = av.VideoFrame(metres.shape[1], metres.shape[0], "yuv420p10le")
    for plane, values in zip(frame.planes, (np.round(np.minimum(q, 1) * 1023), 512, 512), strict=False):
        padded = np.zeros((plane.height, plane.line_size // 2), "<u2")
        padded[:, : plane.width] = values
        plane.update(padded.tobytes())
    return frame


@contextmanager
def _stream(
    path: Path, container: str, codec: str, pixels: str, spec: Spec, options: dict[str, str]
) -> Iterator[Callable[[av.VideoFrame], None]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=container) as out:
        stream = out.add_stream(codec, spec.fps, options=options)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = *spec.size, pixels
        yield lambda frame: out.mux(stream.encode(frame))
        out.mux(stream.encode())
