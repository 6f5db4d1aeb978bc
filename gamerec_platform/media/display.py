"""Turn a frame as it is stored into the frame that a player shows."""

import threading
from functools import lru_cache

import av
import numpy as np
from av.video.reformatter import Colorspace

Filters = tuple[tuple[str, str], ...]  # FFmpeg's, each with its arguments
UNTAGGED = 2
HDR_TRANSFERS = (16, 18)  # PQ and HLG
HD_LONG_SIDE, SD_SHORT_SIDE = 1280, 576


def turns_of(frame: av.VideoFrame) -> Filters:
    """What the display matrix asks for, to the nearest quarter turn. It may mirror the picture too."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return ()
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    is_sideways = abs(b) > abs(a)
    across, down = (c, b) if is_sideways else (a, d)
    steps = {("transpose", "cclock_flip"): is_sideways, ("hflip", ""): across < 0, ("vflip", ""): down < 0}
    return tuple(step for step, is_needed in steps.items() if is_needed)


def as_shown(frame: av.VideoFrame, turns: Filters) -> av.VideoFrame:
    short_side, long_side = sorted((frame.width, frame.height))
    if frame.colorspace == UNTAGGED and (long_side >= HD_LONG_SIDE or short_side > SD_SHORT_SIDE):
        frame.colorspace = Colorspace.ITU709
    # vflip only negates the stride of the rows, which NumPy cannot view.
    return _filtered(frame, (*turns, ("copy", ""))) if turns else frame


def tone_mapped(frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """HDR comes back as BT.709 at this size, since mapping costs by the pixel. Any other frame is left as it is."""
    if frame.color_trc not in HDR_TRANSFERS:
        return frame
    colours = "out_transfer=bt709:out_primaries=bt709:intent=perceptual"
    return _filtered(frame, (("scale", f"{width}:{height}:flags=area:{colours}"), ("format", "rgb24")))


def _filtered(frame: av.VideoFrame, filters: Filters) -> av.VideoFrame:
    source = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
        f":colorspace={frame.colorspace}:range={frame.color_range}"
    )
    graph = _graph(source, filters, threading.get_ident())
    graph.vpush(frame)
    return graph.vpull()


@lru_cache(maxsize=32)
def _graph(source: str, filters: Filters, thread: int) -> av.filter.Graph:
    """Setting up a tone map takes seconds. A graph holds frames, so each thread has its own."""
    graph = av.filter.Graph()
    steps = (("buffer", source), *filters, ("buffersink", ""))
    graph.link_nodes(*(graph.add(name, arguments or None) for name, arguments in steps)).configure()
    return graph
