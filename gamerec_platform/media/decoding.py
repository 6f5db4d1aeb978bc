"""From packets to pictures that keep their numbers, however damaged the stream is."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain

import av
import numpy as np

from gamerec_platform.media.images import Filters, as_shown, turns_of

MAX_SIDE_PIXELS = 8192
EXACT = {"max_pixels": str(MAX_SIDE_PIXELS**2)}  # These are a decoder's options.
ROUGH = EXACT | {"skip_loop_filter": "all"}
REORDER_FRAMES = 16  # how far H.264 and HEVC may store a frame from where it is shown
Shown = tuple[av.Packet, bool]  # a packet, and whether it is shown; the decoder needs the others too


class Decoding:
    """Packets are numbered as they are stored, and each picture comes back with its packet's number."""

    def __init__(self, decoder: av.VideoCodecContext, first_frame: int, turns: Filters | None = None) -> None:
        self._decoder, self._first_frame, self._turns = decoder, first_frame, turns
        self._awaited: set[int] = set()
        self._keyframes: set[int] = set()
        self._faults: list[tuple[int, int]] = []  # a packet, and the earliest one whose picture it may spoil
        self._shown = array("q")  # the packet of each picture so far
        self._last: av.VideoFrame | None = None

    def frames(self, packets: Iterable[Shown]) -> Iterator[av.VideoFrame]:
        for number, (packet, is_shown) in enumerate(chain(packets, [(None, False)])):
            if packet is not None:
                self._note(packet, number, is_shown)
            try:
                decoded = self._decoder.decode(packet)
            except av.InvalidDataError:  # its picture never comes, and is missed at the next keyframe
                continue
            for frame in decoded:
                yield from self._pictures(frame)
        yield from self._stand_ins(self._awaited)

    def damaged(self) -> np.ndarray:
        """The frames from each fault up to the next keyframe, which inherit it."""
        shown = np.array(self._shown)
        latest, restarts = np.maximum.accumulate(shown), np.flatnonzero(np.isin(shown, list(self._keyframes)))
        faults, earliest = np.array(self._faults, np.int64).reshape(-1, 2).T
        starts = np.searchsorted(latest, earliest)
        ends = np.append(restarts, len(shown))[np.searchsorted(shown[restarts], faults, side="right")]
        edges = np.bincount(starts, minlength=len(shown) + 1) - np.bincount(ends, minlength=len(shown) + 1)
        return self._first_frame + np.flatnonzero(np.cumsum(edges) > 0)

    def _note(self, packet: av.Packet, number: int, is_shown: bool) -> None:
        packet.pts = number
        if is_shown:
            self._awaited.add(number)
        if packet.is_keyframe:
            self._keyframes.add(number)
        if packet.is_corrupt:
            self._faults.append((number, number))

    def _pictures(self, frame: av.VideoFrame) -> Iterator[av.VideoFrame]:
        if (number := frame.pts) is None or number not in self._awaited:
            return
        if frame.is_corrupt:
            self._faults.append((number, number))
        if self._turns is None:
            self._turns = turns_of(frame)
        frame = as_shown(frame, self._turns)
        self._last = self._last or frame
        if number in self._keyframes:  # all that is stored before a keyframe is shown before it
            yield from self._stand_ins(lost for lost in self._awaited if lost < number)
        self._awaited.remove(number)
        self._shown.append(number)
        self._last = frame
        yield frame

    def _stand_ins(self, lost: Iterable[int]) -> Iterator[av.VideoFrame]:
        """The last picture again for each that was lost, so that no frame after the next keyframe moves."""
        for number in sorted(lost):
            self._awaited.remove(number)
            self._faults.append((number, number - REORDER_FRAMES))
            if self._last is not None:
                self._shown.append(number)
                yield self._last
