"""From packets to pictures that keep their numbers, and where a stream can be cut for another decoder."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain

import av
import numpy as np

from gamerec_platform.media.images import Filters, as_shown, turns_of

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


# What a packet of H.264 or HEVC holds, which the container does not say, or says wrongly.
_START_CODE = re.compile(rb"\x00\x00\x01(?=(.))", re.DOTALL)
_PICTURES = {"h264": range(1, 6), "hevc": range(32)}
_AFRESH = {"h264": {5}, "hevc": set(range(16, 24))}
_PARAMETERS = {"h264": {7, 8}, "hevc": {33, 34}}  # of the sequence, and of pictures
_LEADING = {"h264": set[int](), "hevc": set(range(6, 10))}  # RADL and RASL: stored after a keyframe, shown before it
SHORTEST_PIECE, LONGEST_PIECE = 60, 600  # in frames; a new decoder costs about one, and a piece is held in memory


class Units:
    CODECS = tuple(_PICTURES)

    def __init__(self, codec: str, setup: bytes) -> None:
        self._codec, place = codec, {"h264": 4, "hevc": 21}[codec]
        self._length_bytes = setup[place] % 4 + 1 if len(setup) > place + 1 and setup[0] == 1 else 0  # before each unit

    def starts_afresh(self, packet: av.Packet) -> bool:
        return bool(self._kinds(packet) & _AFRESH[self._codec])

    def is_leading(self, packet: av.Packet) -> bool:
        return bool(self._kinds(packet) & _LEADING[self._codec])

    def pieces(self, packets: Iterator[Shown]) -> Iterator[list[Shown] | Iterator[Shown]]:
        """Lists that a new decoder turns into the very pictures that one decoder would.

        Where no cut is found in time, the last piece is an iterator over all that is left.
        """
        piece, closing, borrowed = list[Shown](), list[Shown](), list[Shown]()
        has_changed, parameters = False, _PARAMETERS[self._codec]
        for packet, is_shown in packets:
            kinds = self._kinds(packet)
            has_changed |= bool(piece and kinds & parameters) or packet.has_sidedata("new_extradata")
            if 0 < len(closing) < 2 * LONGEST_PIECE and kinds & _LEADING[self._codec]:
                # It may refer to both sides of the cut, so the earlier piece decodes the keyframe too.
                closing += [*borrowed, (packet, is_shown)]
                borrowed = []
                continue
            if closing:
                yield closing
                closing = []
            stands_alone = is_shown and kinds & _AFRESH[self._codec] and (kinds >= parameters or not has_changed)
            if stands_alone and len(piece) >= SHORTEST_PIECE:
                piece, closing, borrowed = [], piece, [(av.Packet(bytes(packet)), False)]
            piece.append((packet, is_shown))
            if len(piece) > LONGEST_PIECE:
                yield chain(piece, packets)
                return
        yield from filter(None, (closing, piece))

    def _kinds(self, packet: av.Packet) -> set[int]:
        """Of its units, up to the first that holds a picture."""
        kinds = set()
        for header in self._headers(memoryview(packet)):
            kinds.add(kind := header & 31 if self._codec == "h264" else header >> 1)
            if kind in _PICTURES[self._codec]:
                break
        return kinds

    def _headers(self, data: memoryview) -> Iterator[int]:
        if not (skip := self._length_bytes):
            yield from (found[1][0] for found in _START_CODE.finditer(data))
        while skip and len(data) > skip:
            yield data[skip]
            data = data[skip + int.from_bytes(data[:skip]) :]
