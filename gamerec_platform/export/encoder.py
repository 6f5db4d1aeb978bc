"""Write RGB pictures as H.264."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

CODEC, PIXEL_FORMAT = "h264", "yuv420p"
# Loaders jump to any frame, so keyframes are close and none is stored out of order.
OPTIONS = {"crf": "18", "preset": "veryfast", "g": "15", "bf": "0", "colorspace": "smpte170m", "color_range": "tv"}
THREADS = 2  # fixed, because the bytes depend on it


def write_video(path: Path, pictures: Iterable[np.ndarray], size: tuple[int, int], fps: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    converter = VideoReformatter()
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", fps, options=dict(OPTIONS))
        stream.width, stream.height, stream.pix_fmt = *size, PIXEL_FORMAT
        stream.codec_context.thread_type, stream.codec_context.thread_count = "FRAME", THREADS
        for picture in pictures:
            plain = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = converter.reformat(
                plain, format=PIXEL_FORMAT, dst_colorspace="ITU601", dst_color_range="MPEG", threads=1
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
