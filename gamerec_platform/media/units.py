"""What a packet of H.264 or HEVC holds, and so where a stream can be cut for another decoder."""

import re
from collections.abc import Iterator
from itertools import chain

import av

from gamerec_platform.media.decoding import Shown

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
