"""Write pictures as H.264."""

from collections.abc import Callable, Iterable
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from gamerec_platform.media.images import covered, tone_mapped
from gamerec_platform.model.settings import Blanks
from gamerec_platform.outputs.export.fitting import Box

CODEC, PIXEL_FORMAT = "h264", "yuv420p"
# Loaders jump to any frame, so keyframes are close and none is stored out of order.
KEYFRAME_EVERY = 15
OPTIONS = {"crf": "18", "preset": "veryfast", "g": str(KEYFRAME_EVERY), "bf": "0"}
OPTIONS |= {"colorspace": "smpte170m", "color_range": "tv"}
# With AVX-512, x264's own look-ahead now and then gives other bytes for the same pictures.
X264_PARAMS = "cpu-independent=1"
BLACK = 16, 128
THREADS = 2  # fixed, because the bytes depend on it


def converter(
    size: tuple[int, int], box: Box | None = None, blanks: Blanks = ()
) -> Callable[[av.VideoFrame], av.VideoFrame]:
    """To limited-range BT.601, which comes out right even in a decoder that ignores the tags."""
    scaler = VideoReformatter()  # a frame's own would be set up anew each time
    box = box or Box(0, 0, *size)
    width, height = box.size

    def convert(frame: av.VideoFrame) -> av.VideoFrame:
        scaled = scaler.reformat(
            tone_mapped(frame, width, height),
            width,
            height,
            PIXEL_FORMAT,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation="AREA",
            threads=1,
        )
        planes = scaled.to_ndarray().copy() if blanks else scaled.to_ndarray()  # it may be the decoder's own
        luma, chroma = planes[:height], planes[height:].reshape(2, height // 2, width // 2)
        for left, top, right, bottom in covered(blanks, width, height):
            luma[top:bottom, left:right], chroma[:, top // 2 : bottom // 2, left // 2 : right // 2] = BLACK
        if box != (0, 0, *size):
            placed = box.placed(luma, size, BLACK[0]), *(box.placed(each, size, BLACK[1]) for each in chroma)
            planes = np.concatenate(placed, axis=None).reshape(-1, size[0])
        # A new frame has none of the source's timestamps, frame types or side data.
        return av.VideoFrame.from_ndarray(planes, PIXEL_FORMAT)

    return convert


def write_video(path: Path, pictures: Iterable[av.VideoFrame], size: tuple[int, int], fps: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", fps, options=OPTIONS | {"x264-params": X264_PARAMS})
        stream.width, stream.height, stream.pix_fmt = *size, PIXEL_FORMAT
        stream.codec_context.thread_type, stream.codec_context.thread_count = "FRAME", THREADS
        for picture in pictures:
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
