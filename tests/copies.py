"""A video as it comes back from another supplier: trimmed, shrunk, slower, cropped, mirrored and encoded anew."""

import av
import cv2
import numpy as np

from tests.recorder.media import write_video

WHOLE = (0, 0, 1, 1)


def pictures_of(video, size=(256, 144), box=WHOLE):
    """Return the pictures and their rate. `box` has the left, top, right and bottom of what is kept, from 0 to 1."""
    with av.open(str(video)) as file:
        stream = file.streams.video[0]
        left, top, right, bottom = np.rint(np.multiply(box, (stream.width, stream.height) * 2)).astype(int)
        kept = (frame.to_ndarray(format="rgb24")[top:bottom, left:right] for frame in file.decode(stream))
        return np.array([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in kept]), stream.average_rate


def copy_of(video, path, skip_s=0.0, halved=False, size=(256, 144), box=WHOLE, mirrored=False):
    pictures, fps = pictures_of(video, size, box)
    pictures = pictures[round(skip_s * fps) :: 1 + halved, :, :: -1 if mirrored else 1]
    write_video(path, np.ascontiguousarray(pictures), fps / (1 + halved), crf=30)
    return path
