"""Decode on an NVIDIA GPU, where that gives the CPU's pictures and hides nothing that the CPU would report."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import Interpolation

# NVDEC conceals damage and does not say so. For H.264 the CPU's decoder does, and the audit needs to know.
CODECS = ("hevc",)
NewDecoder = Callable[[HWAccel | None], av.VideoCodecContext]


class OtherFormatError(Exception):
    """The video has changed to a pixel format on which NVDEC was not tried."""


class Nvdec:
    """One video's decoders, one for each thread. They are kept, since opening one takes as long as 50 frames."""

    def __init__(self, new_decoder: NewDecoder, of_gpu: av.VideoFrame, of_cpu: av.VideoFrame) -> None:
        self._new_decoder, self._own = new_decoder, threading.local()
        self._tried, self._cpu_format = (of_gpu.format.name, of_gpu.color_range), of_cpu.format.name

    @classmethod
    def if_exact(cls, new_decoder: NewDecoder, keyframe: av.Packet) -> Self | None:
        """Return None unless there is a GPU that makes the CPU's very picture of this keyframe."""
        with suppress(av.FFmpegError, IndexError):
            of_gpu, of_cpu = (_picture(new_decoder(device), keyframe) for device in (_gpu(), None))
            nvdec = cls(new_decoder, of_gpu, of_cpu)
            if np.array_equal(_samples(nvdec.in_cpu_format(of_gpu)), _samples(of_cpu)):
                return nvdec
        return None

    @contextmanager
    def decoder(self) -> Iterator[av.VideoCodecContext]:
        """Lend this thread's decoder. One that has failed is not used again."""
        decoder, self._own.decoder = getattr(self._own, "decoder", None) or self._new_decoder(_gpu()), None
        yield decoder
        decoder.flush_buffers()
        self._own.decoder = decoder

    def checked(self, frame: av.VideoFrame) -> av.VideoFrame:
        if (frame.format.name, frame.color_range) != self._tried:
            raise OtherFormatError
        return frame

    def in_cpu_format(self, frame: av.VideoFrame) -> av.VideoFrame:
        """NVDEC interleaves the colours, and FFmpeg converts those to another RGB than it does planes."""
        return frame.reformat(format=self._cpu_format, interpolation=Interpolation.POINT)


def _gpu() -> HWAccel:
    # Decoders that share the process's context take turns on the GPU far less, and run twice as fast together.
    return HWAccel("cuda", allow_software_fallback=False, options={"primary_ctx": "1"})


def _samples(frame: av.VideoFrame) -> np.ndarray:
    return frame.to_ndarray(format="yuv444p16le")


def _picture(decoder: av.VideoCodecContext, keyframe: av.Packet) -> av.VideoFrame:
    return [*decoder.decode(av.Packet(bytes(keyframe))), *decoder.decode(None)][0]
