"""A video as it comes back from another supplier: trimmed, shrunk, slower and encoded anew."""

import av
import numpy as np

from tests.recorder.media import write_video


def copy_of(video, path, skip_s=0.0, halved=False, size=(256, 144)):
    with av.open(str(video)) as file:
        fps = file.streams.video[0].average_rate
        pictures = [frame.reformat(*size, "rgb24").to_ndarray() for frame in file.decode(video=0)]
    write_video(path, np.array(pictures[round(skip_s * fps) :: 1 + halved]), fps / (1 + halved), crf=30)
    return path
