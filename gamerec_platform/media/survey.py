"""What to keep of each picture of a video, and the decoding of one piece of a large one."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, Generic, TypeVar

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from gamerec_platform.media import nvdec
from gamerec_platform.media.decoding import EXACT, ROUGH, Decoding, Shown
from gamerec_platform.media.images import Filters
from gamerec_platform.model.errors import ContentError

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Survey(Generic[Kept]):
    """What to keep of each picture of a video, and how to get it."""

    keep: Callable[[int, av.VideoFrame, av.VideoFrame | None], Kept]
    """Any thread calls it with a frame's number and picture; and its exact picture, if it is one of `exact`."""
    exact: Collection[int]
    is_rough: bool  # large pictures may then go without the codec's smoothing
    pool: Executor
    ahead: int  # pieces that are decoded before they are asked for
    may_use_nvdec: bool = False

    def in_order(self, frames: Iterator[av.VideoFrame], first: int) -> Iterator[Kept]:
        """Of exact pictures."""
        return (self.keep(n, frame, frame if n in self.exact else None) for n, frame in enumerate(frames, first))


@dataclass(frozen=True)
class Surveyed(Generic[Kept]):
    kept: list[Kept | None]  # It has None where nothing could be decoded.
    damaged: np.ndarray  # These frames are counted within the file.
    by_nvdec: bool = False


class PieceDecoder(Generic[Kept]):
    """It takes a video's pieces in order. No more than `ahead` may be unfinished when another is submitted."""

    def __init__(
        self, survey: Survey[Kept], codec: str, setup: Mapping[str, Any], turns: Filters, keyframe: av.Packet
    ) -> None:
        self._survey, self._turns = survey, turns
        self._new_decoder = partial(_new_decoder, codec, setup)
        is_for_nvdec = survey.may_use_nvdec and codec in nvdec.CODECS
        self._nvdec = nvdec.Nvdec.if_exact(self._new_decoder, keyframe) if is_for_nvdec else None
        self.ahead = min(survey.ahead, nvdec.MOST_DECODERS - 1) if self._nvdec else survey.ahead
        self._slots = cycle(range(self.ahead + 1))

    def submit(self, piece: list[Shown], first: int, start: int) -> Future[Surveyed[Kept]]:
        """`first` is the number of the file's first frame, and `start` the piece's place in the file."""
        return self._survey.pool.submit(self._surveyed, piece, first, start, next(self._slots))

    def _surveyed(self, piece: list[Shown], first: int, start: int, slot: int) -> Surveyed[Kept]:
        count = sum(is_shown for _, is_shown in piece)
        # Only the CPU may find fault with a piece. NVDEC also fails for causes of its own, such as a full memory.
        if self._nvdec:
            with suppress(av.FFmpegError, ContentError, nvdec.OtherFormatError):
                kept, damaged = self._on_gpu(self._nvdec, slot, piece, first, start)
                if len(kept) == count and not damaged.size:
                    return Surveyed(kept, damaged, by_nvdec=True)
        kept, damaged = self._on_cpu(piece, first, start)
        lost = np.arange(start + len(kept), start + count)
        return Surveyed(kept + [None] * len(lost), np.append(damaged, lost))

    def _on_gpu(
        self, gpu: nvdec.Nvdec, slot: int, piece: list[Shown], first: int, start: int
    ) -> tuple[list[Kept | None], np.ndarray]:
        survey = self._survey
        with gpu.decoder(slot) as decoder:
            decoding = Decoding(decoder, start, self._turns)
            kept: list[Kept | None] = [
                survey.keep(n, frame, gpu.in_cpu_format(frame) if n in survey.exact else None)
                for n, frame in enumerate(map(gpu.checked, decoding.frames(piece)), first + start)
            ]
        return kept, decoding.damaged()

    def _on_cpu(self, piece: list[Shown], first: int, start: int) -> tuple[list[Kept | None], np.ndarray]:
        survey, offset = self._survey, first + start
        decoding = Decoding(self._new_decoder(is_rough=survey.is_rough), start, self._turns)
        if not survey.is_rough:
            return [*survey.in_order(decoding.frames(piece), offset)], decoding.damaged()
        # This one goes only as far as it is asked to.
        exact = enumerate(Decoding(self._new_decoder(), start, self._turns).frames(piece), offset)
        kept: list[Kept | None] = [
            survey.keep(n, frame, next((f for k, f in exact if k == n), None) if n in survey.exact else None)
            for n, frame in enumerate(decoding.frames(piece), offset)
        ]
        return kept, decoding.damaged()


def _new_decoder(
    codec: str, setup: Mapping[str, Any], device: HWAccel | None = None, is_rough: bool = False
) -> av.VideoCodecContext:
    """`setup` holds what the container told the stream's own decoder."""
    decoder = av.CodecContext.create(codec, "r", hwaccel=device)
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count, decoder.options = 1, dict(ROUGH if is_rough else EXACT)
    for name, value in setup.items():
        setattr(decoder, name, value)
    return decoder
