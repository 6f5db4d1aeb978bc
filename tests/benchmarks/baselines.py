"""What a session costs without gamerec: python baselines.py bare|nvdec|plain SESSION"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel

STREAMS = ("video/prehud.mp4", "depth/depth.hevc")
FLOW_SIZE = (320, 180)


def frames(path, device=None):
    with av.open(str(path), hwaccel=device) as container:
        container.streams.video[0].thread_type = "NONE" if device else "AUTO"
        yield from container.decode(video=0)


def bare(session, device=None):
    """Both streams at once, each with FFmpeg's threads, and nothing done with a frame."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda name: sum(1 for _ in frames(session / name, device)), STREAMS))


def nvdec(session):
    """The same on the GPU, with each frame copied back from it."""
    return bare(session, HWAccel("cuda", allow_software_fallback=False, options={"primary_ctx": "1"}))


def plain(session):
    """The script that one writes first: both streams as arrays, and dense flow on a small grey picture."""
    import cv2

    last, motion = None, []
    for picture, depth in zip(*(frames(session / name) for name in STREAMS), strict=True):
        grey = cv2.cvtColor(picture.to_ndarray(format="rgb24"), cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, FLOW_SIZE, interpolation=cv2.INTER_AREA)
        cv2.resize(depth.to_ndarray(format="gray16le"), FLOW_SIZE, interpolation=cv2.INTER_NEAREST)
        if last is not None:
            motion.append(cv2.calcOpticalFlowFarneback(last, grey, None, 0.5, 3, 15, 3, 5, 1.2, 0)[..., 0].mean())
        last = grey
    return len(motion)


if __name__ == "__main__":
    print({"bare": bare, "nvdec": nvdec, "plain": plain}[sys.argv[1]](Path(sys.argv[2])))
