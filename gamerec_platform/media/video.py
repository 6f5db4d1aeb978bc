"""Open a video, index it while it streams past, and come back for any stretch of it."""

import io
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, dropwhile, islice

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from gamerec_platform.media.images import HDR_TRANSFERS, Filters, as_shown, turns_of
from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.storage import SourceReader

REORDER_FRAMES = 16  # how far H.264 and HEVC may store a frame from where it is shown


class Decoding:
    """Packets are numbered as they are stored, and each picture comes back with its packet's number."""

    def __init__(self, decoder: av.VideoCodecContext, first_frame: int) -> None:
        self._decoder, self._first_frame = decoder, first_frame
        self._awaited: set[int] = set()
        self._keyframes: set[int] = set()
        self._faults: list[tuple[int, int]] = []  # a packet, and the earliest one whose picture it may spoil
        self._shown = array("q")  # the packet of each picture so far
        self._last: av.VideoFrame | None = None
        self._turns: Filters | None = None

    def frames(self, packets: Iterable[tuple[av.Packet, bool]]) -> Iterator[av.VideoFrame]:
        """Each packet comes with whether it is shown. The decoder needs the others too."""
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


MAX_SIDE_PIXELS = 8192
MAX_FRAMES = 20_000_000
RAW_HEVC = "hevc"
COPIED_CODECS = ("h264", "hevc", "av1", "vp9")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm", ".flv", ".avi", ".ts", ".m4v")
# Some formats are playlists that name other files or hosts, and FFmpeg goes by content, not by suffix.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,flv,avi,mpegts,hevc", "protocol_whitelist": "none"}
_LEADING_PICTURES = range(6, 10)  # HEVC's RADL and RASL types: stored after a keyframe, shown before it
_SLICE_HEADER = re.compile(rb"\x00\x00\x01([\x00-\x3f])")


@dataclass(frozen=True)
class Keyframes:
    frames: np.ndarray  # by display position
    addresses: np.ndarray  # a byte offset in raw HEVC, else a timestamp


class Video:
    def __init__(self, container: InputContainer, reader: SourceReader, name: str, threads: int) -> None:
        if not container.streams.video:
            raise ContentError(name, "holds no video stream")
        self.name, self._container, self._reader = name, container, reader
        self._stream: VideoStream = container.streams.video[0]
        if self._stream.codec_context is None:
            raise ContentError(name, "is in a codec that cannot be decoded")
        self._stream.codec_context.thread_type = "AUTO"
        self._stream.codec_context.thread_count = threads
        self._stream.codec_context.options = {"max_pixels": str(MAX_SIDE_PIXELS**2)}
        self.width, self.height = self._stream.width, self._stream.height  # as stored, before any turn
        if max(self.width, self.height) > MAX_SIDE_PIXELS:
            raise ContentError(name, f"is {self.width}×{self.height}; the limit is {MAX_SIDE_PIXELS} pixels a side")
        self.is_raw = container.format.name == RAW_HEVC
        codec = self._stream.codec_context
        setup = codec.extradata or b"" if codec.name == "hevc" else b""
        self._length_bytes = setup[21] % 4 + 1 if len(setup) > 22 and setup[0] == 1 else 0  # before each unit
        self.time_base = self._stream.time_base or Fraction(1, 1000)
        self.nominal_rate = self._stream.guessed_rate or self._stream.average_rate
        self.header_frames = self._stream.frames
        self.duration_s = container.duration / av.time_base if container.duration else None
        self.has_audio = bool(container.streams.audio)
        self.audio_s = _duration_s(container.streams.audio[0]) if self.has_audio else None
        self.damaged_packets = 0
        self._stamps = array("q")  # of the packets seen, in stored order
        self._keys: list[list[int]] = []
        self.packet_bytes = array("q")
        self._decodings: list[Decoding] = []

    def packets(self) -> Iterator[tuple[av.Packet, bool]]:
        """Every packet from the first keyframe on, with whether it is shown. Going through them builds the index."""
        for packet, is_shown in self._from_keyframe(self._demux()):
            if len(self._stamps) == MAX_FRAMES:
                raise ContentError(self.name, f"has more than {MAX_FRAMES:,} frames, which is the limit")
            self._index(packet, is_shown)
            yield packet, is_shown

    def frames(self) -> Iterator[av.VideoFrame]:
        """As a player shows them: after the edit list, and upright."""
        return self._decode(self.packets(), 0)

    def starts_as_stored(self) -> bool:
        """Whether its first packet is shown, and with no turn. This decodes one picture."""
        packets = self._demux()
        if (first := next(packets, None)) is None or first.is_discard or not first.is_keyframe:
            return False
        decoder = self._stream.codec_context
        return not any(map(turns_of, [*decoder.decode(first), *decoder.decode(None)]))

    def damaged_frames(self) -> np.ndarray:
        """Among those decoded so far."""
        return np.unique(np.concatenate([np.zeros(0, int), *(each.damaged() for each in self._decodings)]))

    def timestamps(self) -> np.ndarray:
        """Of the packets seen so far, in display order."""
        return np.sort(np.array(self._stamps, np.int64))

    def keyframes(self) -> Keyframes:
        places, addresses = np.array(self._keys, np.int64).reshape(-1, 2).T
        return Keyframes(places if self.is_raw else np.searchsorted(self.timestamps(), addresses), addresses)

    def frames_from(self, start: int, keyframes: Keyframes) -> Iterator[av.VideoFrame]:
        """Frame `start` and those after it."""
        nearest = int(np.searchsorted(keyframes.frames, start, side="right")) - 1
        if nearest < 0:
            raise ContentError(self.name, f"has no keyframe at or before frame {start}")
        position, address = int(keyframes.frames[nearest]), int(keyframes.addresses[nearest])
        return islice(self._decode(self._from_keyframe(self._packets_from(address)), position), start - position, None)

    def copy(self, start: int, end: int, keyframes: Keyframes) -> tuple[bytes, np.ndarray] | None:
        """These frames' packets as an MP4 file, and their places in it; None if a plain player cannot show it."""
        codec = self._stream.codec_context
        nearest = int(np.searchsorted(keyframes.frames, start, side="right")) - 1
        position, address = int(keyframes.frames[nearest]), int(keyframes.addresses[nearest])
        is_playable = codec.codec.canonical_name in COPIED_CODECS and codec.color_trc not in HDR_TRANSFERS
        if not is_playable or self.is_raw or self._is_turned(address):
            return None
        packets, shown = list[av.Packet](), list[int]()
        for packet, is_shown in self._from_keyframe(self._packets_from(address)):
            if len(shown) >= end - position and (
                packet.is_keyframe and (packet.pts or 0) > sorted(shown)[end - position - 1]
            ):
                break
            if is_shown or packet.is_discard:
                packets.append(packet)
                shown += [packet.pts or 0] * is_shown
        stamps = np.sort([packet.pts or 0 for packet in packets])
        if len(shown) < end - position or not np.diff(stamps).all():
            return None
        delay = max(ordered - packet.pts for ordered, packet in zip(stamps, packets, strict=True))
        places = np.searchsorted(stamps, sorted(shown)[start - position : end - position])
        with av.open(file := io.BytesIO(), "w", format="mp4") as out:
            stream = out.add_stream_from_template(self._stream, opaque=True)
            for ordered, packet in zip(stamps.tolist(), packets, strict=True):
                own = av.Packet(bytes(packet))  # without the mark that hides it
                own.pts, own.dts = int(packet.pts - stamps[0]), int(ordered - delay - stamps[0])
                own.time_base, own.is_keyframe, own.stream = self.time_base, packet.is_keyframe, stream
                out.mux(own)
        return file.getvalue(), places

    def _is_turned(self, address: int) -> bool:
        decoder = self._stream.codec_context
        packet = next(self._packets_from(address))
        return any(map(turns_of, [*decoder.decode(packet), *decoder.decode(None)]))

    def _packets_from(self, address: int) -> Iterator[av.Packet]:
        if self.is_raw:
            self._container.seek(address, stream=self._stream, unsupported_byte_offset=True)
            return self._demux()
        # Some containers seek by decoding time and can overshoot, so aim a second early and skip forward.
        self._container.seek(address - int(1 / self.time_base), stream=self._stream)
        return dropwhile(lambda packet: packet.pts != address, self._demux())

    def _from_keyframe(self, packets: Iterator[av.Packet]) -> Iterator[tuple[av.Packet, bool]]:
        """No picture can be made of what comes before the first keyframe, in stored order or in shown order."""
        first_stamp, is_leading = None, True
        for count, packet in enumerate(dropwhile(lambda packet: not packet.is_keyframe, packets)):
            if not count:
                first_stamp = packet.pts
            elif is_leading:
                is_leading = _is_leading_picture(packet) if self.is_raw else (packet.pts or 0) < (first_stamp or 0)
            yield packet, not (packet.is_discard or (count and is_leading))

    def _demux(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:
                    if packet.pts is None:
                        packet.pts = packet.dts
                    if packet.is_keyframe and self._length_bytes:  # some recorders mark every packet as one
                        packet.is_keyframe = _starts_afresh(memoryview(packet), self._length_bytes)
                    yield packet
        except av.InvalidDataError:
            self.damaged_packets += 1
        if self._reader.failure:
            raise self._reader.failure

    def _decode(self, packets: Iterator[tuple[av.Packet, bool]], first_frame: int) -> Iterator[av.VideoFrame]:
        self._decodings.append(Decoding(self._stream.codec_context, first_frame))
        return self._decodings[-1].frames(packets)

    def _index(self, packet: av.Packet, is_shown: bool) -> None:
        count = len(self._stamps)
        stamp = count if self.is_raw or packet.pts is None else packet.pts
        if is_shown:
            self._stamps.append(stamp)
            self.packet_bytes.append(packet.size)
        elif count or not packet.is_keyframe:  # a video that was trimmed starts from a keyframe that is hidden
            return
        if packet.is_keyframe:
            self._keys.append([count, (packet.pos or 0) if self.is_raw else stamp])
        elif self.is_raw and self._keys and self._keys[-1][0] == count - 1 and _is_leading_picture(packet):
            self._keys[-1][0] += 1


def _starts_afresh(data: memoryview, length_bytes: int) -> bool:
    """Whether an HEVC packet's picture needs no earlier one. FFmpeg takes the container's word for that."""
    while len(data) > length_bytes:
        if (kind := data[length_bytes] >> 1) < 32:  # the first unit that holds a picture
            return 16 <= kind <= 23
        data = data[length_bytes + int.from_bytes(data[:length_bytes]) :]
    return False


def _is_leading_picture(packet: av.Packet) -> bool:
    header = _SLICE_HEADER.search(bytes(packet))
    return header is not None and header[1][0] >> 1 in _LEADING_PICTURES


def _duration_s(stream: av.stream.Stream) -> float | None:
    return float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None


@contextmanager
def open_video(reader: SourceReader, name: str, threads: int = 0) -> Iterator[Video]:
    """A fault in the content is a ContentError, here and inside the block; an I/O error stays an OSError."""
    reader.seek(0)
    raw = RAW_HEVC if name.lower().endswith((".hevc", ".h265")) else None
    try:
        with av.open(reader, "r", format=raw, container_options=_OPEN_OPTIONS, metadata_errors="replace") as container:
            yield Video(container, reader, name, threads)
    except av.FFmpegError as error:
        if reader.failure:
            raise reader.failure from error
        if isinstance(error, MemoryError):
            raise
        cause = "is empty" if not reader.size else f"cannot be decoded ({error.strerror}); it may be cut short"
        raise ContentError(name, cause) from error
