"""Decode on an NVIDIA GPU, where that gives the CPU's pictures and hides nothing that the CPU would report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import Interpolation

from gamerec_platform.media.depth import depth_values
from gamerec_platform.model.errors import ContentError

# NVDEC conceals damage and does not say so. For H.264 the CPU's decoder does, and the audit needs to know.
CODECS = ("hevc",)
MOST_DECODERS = 3  # So many give a video's frames faster than the evidence takes them.
NewDecoder = Callable[[HWAccel | None], av.VideoCodecContext]


class OtherFormatError(Exception):
    """The video has changed to a pixel format on which NVDEC was not tried."""


class Nvdec:
    """One video's decoders. They are kept, since opening one takes as long as 50 frames."""

    def __init__(self, new_decoder: NewDecoder, of_gpu: av.VideoFrame, of_cpu: av.VideoFrame) -> None:
        self._new_decoder, self._idle = new_decoder, dict[int, av.VideoCodecContext]()
        self._tried, self._cpu_format = (of_gpu.format.name, of_gpu.color_range), of_cpu.format.name

    @classmethod
    def if_exact(cls, new_decoder: NewDecoder, keyframe: av.Packet) -> Self | None:
        """Return None unless there is a GPU whose picture of this keyframe reads as the CPU's does."""
        with suppress(av.FFmpegError, IndexError, ContentError):
            decoder = new_decoder(_gpu())
            of_gpu, of_cpu = _picture(decoder, keyframe), _picture(new_decoder(None), keyframe)
            nvdec = cls(new_decoder, of_gpu, of_cpu)
            has_same_values = np.array_equal(depth_values(of_gpu, ""), depth_values(of_cpu, ""))
            if has_same_values and np.array_equal(_colours(nvdec.in_cpu_format(of_gpu)), _colours(of_cpu)):
                nvdec._idle[0] = decoder
                return nvdec
        return None

    @contextmanager
    def decoder(self, slot: int) -> Iterator[av.VideoCodecContext]:
        """Lend the decoder of this slot. One that has failed is not used again."""
        decoder = self._idle.pop(slot, None) or self._new_decoder(_gpu())
        yield decoder
        decoder.flush_buffers()
        self._idle[slot] = decoder

    def checked(self, frame: av.VideoFrame) -> av.VideoFrame:
        if (frame.format.name, frame.color_range) != self._tried:
            raise OtherFormatError
        return frame

    def in_cpu_format(self, frame: av.VideoFrame) -> av.VideoFrame:
        """NVDEC interleaves the colours, and FFmpeg converts those to another RGB than it does planes."""
        return frame.reformat(format=self._cpu_format, interpolation=Interpolation.POINT)


def _gpu() -> HWAccel:
    # A context of its own would cost each decoder a fifth of a second.
    return HWAccel("cuda", allow_software_fallback=False, options={"primary_ctx": "1"})


def _colours(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(format="yuv444p16le")


def _picture(decoder: av.VideoCodecContext, keyframe: av.Packet) -> av.VideoFrame:
    pictures = [*decoder.decode(av.Packet(bytes(keyframe))), *decoder.decode(None)]
    decoder.flush_buffers()
    return pictures[0]
