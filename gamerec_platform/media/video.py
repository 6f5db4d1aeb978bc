"""Open a video, index it while it streams past, and come back for any stretch of it."""

import io
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, dropwhile, islice

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from gamerec_platform.media.decoding import EXACT, MAX_SIDE_PIXELS, ROUGH, Decoding, Shown
from gamerec_platform.media.images import HDR_TRANSFERS, Filters, as_shown, turns_of
from gamerec_platform.media.sound import PacketDecoder, Piece
from gamerec_platform.media.survey import Kept, PieceDecoder, Survey, Surveyed
from gamerec_platform.media.units import Units
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import PictureForm
from gamerec_platform.store.source_reader import SourceReader

MAX_FRAMES = 20_000_000
MAX_PIXEL_ASPECT = 4  # A header that claims more, either way, is not believed.
INTERLACED_ORDERS = (2, 3, 4, 5)  # FFmpeg's other orders of fields are "unknown" and "progressive".
RAW_HEVC = "hevc"
LONGEST_USUAL_GROUP_S = 10  # from one keyframe to the next
COPIED_CODECS = ("h264", "hevc", "av1", "vp9")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm", ".flv", ".avi", ".ts", ".m4v")
# Some formats are playlists that name other files or hosts, and FFmpeg goes by content, not by suffix.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,flv,avi,mpegts,hevc", "protocol_whitelist": "none"}
_SETUP = ("extradata", "reorder_depth", "color_range", "colorspace", "color_primaries", "color_trc")
LARGE_PIXELS = 1280 * 720  # below it, the edges of blocks would show in a thumbnail, and decoding costs little
WAITING_THREADS = 2  # a decoder's threads wait for each other's frames; without spare ones, a sixth of the time is idle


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
        self._stream.codec_context.thread_count = threads + WAITING_THREADS * (threads > 1)
        self._stream.codec_context.options = dict(EXACT)
        self.width, self.height = self._stream.width, self._stream.height  # as stored, before any turn
        if max(self.width, self.height) > MAX_SIDE_PIXELS:
            raise ContentError(name, f"is {self.width}×{self.height}; the limit is {MAX_SIDE_PIXELS} pixels a side")
        self.is_raw = container.format.name == RAW_HEVC
        codec = self._stream.codec_context
        self._units = Units(codec.name, codec.extradata or b"") if codec.name in Units.CODECS else None
        self._codec, self._setup = codec.name, {name: getattr(codec, name) for name in _SETUP}
        self._is_large = bool(self._units) and self.width * self.height >= LARGE_PIXELS
        self.time_base = self._stream.time_base or Fraction(1, 1000)
        self.nominal_rate = self._stream.guessed_rate or self._stream.average_rate
        self.header_frames = self._stream.frames
        self.duration_s = container.duration / av.time_base if container.duration else None
        self.has_audio = bool(container.streams.audio)
        self.audio_s = _duration_s(container.streams.audio[0]) if self.has_audio else None
        self.damaged_packets = self.nvdec_frames = 0
        self.hear: Callable[[int, np.ndarray], None] | None = None  # It is given the sound as `packets` goes past it.
        self._stamps = array("q")  # of the packets seen, in stored order
        self._keys: list[list[int]] = []
        self.packet_bytes = array("q")
        self._decodings: list[Decoding] = []
        self._damaged = [np.zeros(0, int)]  # in pieces

    def packets(self) -> Iterator[Shown]:
        """Every packet from the first keyframe on, with whether it is shown. Going through them builds the index."""
        for packet, is_shown in self._from_keyframe(self._demux(self.hear)):
            if len(self._stamps) == MAX_FRAMES:
                raise ContentError(self.name, f"has more than {MAX_FRAMES:,} frames, which is the limit")
            self._index(packet, is_shown)
            yield packet, is_shown

    def frames(self) -> Iterator[av.VideoFrame]:
        """As a player shows them: after the edit list, and upright."""
        return self._decode(self.packets(), 0)

    def survey(self, survey: Survey[Kept], first: int) -> Iterator[Kept | None]:
        """For each frame in order, numbered from `first`; None where nothing could be decoded.

        A large video is cut at keyframes, and the pieces are decoded side by side. The cuts depend on the file alone.
        """
        packets = self.packets()
        opening = [*islice(packets, 1)]
        turns = self._turns_of(opening[0][0]) if opening and self._is_large else None
        packets = chain(opening, packets)
        if not self._units or turns is None:
            yield from survey.in_order(self._decode(packets, 0), first)
            return
        decoder = PieceDecoder(survey, self._codec, self._setup, turns, opening[0][0])
        start, waiting = 0, deque[Future[Surveyed[Kept]]]()
        for piece in self._units.pieces(packets):
            if isinstance(piece, list):
                waiting.append(decoder.submit(piece, first, start))
                start += sum(is_shown for _, is_shown in piece)
            while len(waiting) > (decoder.ahead if isinstance(piece, list) else 0):
                yield from self._noted(waiting.popleft().result())
            if not isinstance(piece, list):
                yield from survey.in_order(self._decode(piece, start, turns), first + start)
        while waiting:
            yield from self._noted(waiting.popleft().result())

    def _noted(self, piece: Surveyed[Kept]) -> list[Kept | None]:
        self._damaged.append(piece.damaged)
        self.nvdec_frames += len(piece.kept) if piece.by_nvdec else 0
        return piece.kept

    def decode_roughly(self) -> None:
        """As a rough survey does. Ask before the first picture."""
        if self._is_large:
            self._stream.codec_context.options = dict(ROUGH)

    def starts_as_stored(self) -> bool:
        """Whether its first packet is shown, and with no turn. This decodes one picture."""
        packets = self._demux()
        if (first := next(packets, None)) is None or first.is_discard or not first.is_keyframe:
            return False
        return not self._turns_of(first)

    def picture_form(self) -> PictureForm:
        """Return what the header and the first picture say. This decodes that picture."""
        aspect = float(self._stream.sample_aspect_ratio or 1)
        is_interlaced = self._stream.codec_context.field_order in INTERLACED_ORDERS
        for frame in islice(self.frames(), 1):
            is_interlaced |= frame.interlaced_frame
            if "transpose" in dict(turns_of(frame)):
                aspect = 1 / aspect
        return PictureForm(aspect if 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT else 1.0, is_interlaced)

    def damaged_frames(self) -> np.ndarray:
        """Among those decoded so far."""
        return np.unique(np.concatenate([*self._damaged, *(each.damaged() for each in self._decodings)]))

    @property
    def has_raced(self) -> bool:
        """Whether FFmpeg's own threads met damage, which they conceal differently from one run to the next."""
        return self._stream.codec_context.thread_count != 1 and any(each.damaged().size for each in self._decodings)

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

    def frames_between(self, start_s: float, end_s: float) -> Iterator[av.VideoFrame]:
        """By their timestamps, for a video that has no index yet."""
        origin = self._stream.start_time or 0
        # A transport stream has no index of its own either, and a seek in it misses the keyframe before.
        lead_s = LONGEST_USUAL_GROUP_S if self._container.format.name == "mpegts" else 0
        self._container.seek(origin + int(max(start_s - lead_s, 0) / self.time_base), stream=self._stream)
        for frame in self._container.decode(self._stream):
            time_s = ((frame.pts or 0) - origin) * self.time_base
            if time_s > end_s:
                return
            if time_s >= start_s:
                yield as_shown(frame, turns_of(frame))

    def copy(self, start: int, end: int, keyframes: Keyframes) -> tuple[bytes, np.ndarray] | None:
        """These frames' packets as an MP4 file, and their places in it; None if a plain player cannot show it."""
        codec = self._stream.codec_context
        nearest = int(np.searchsorted(keyframes.frames, start, side="right")) - 1
        position, address = int(keyframes.frames[nearest]), int(keyframes.addresses[nearest])
        is_playable = codec.codec.canonical_name in COPIED_CODECS and codec.color_trc not in HDR_TRANSFERS
        if not is_playable or self.is_raw or self._turns_of(next(self._packets_from(address))):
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

    def _turns_of(self, keyframe: av.Packet) -> Filters | None:
        """Only the stream's own decoder hears what the container says of that. None if it gives no picture."""
        decoder, pictures = self._stream.codec_context, []
        with suppress(av.InvalidDataError):
            pictures = [*decoder.decode(av.Packet(bytes(keyframe))), *decoder.decode(None)]  # a copy is never hidden
        decoder.flush_buffers()
        return next(map(turns_of, pictures), None)

    def _packets_from(self, address: int) -> Iterator[av.Packet]:
        if self.is_raw:
            self._container.seek(address, stream=self._stream, unsupported_byte_offset=True)
            return self._demux()
        # Some containers seek by decoding time and can overshoot, so aim a second early and skip forward.
        self._container.seek(address - int(1 / self.time_base), stream=self._stream)
        return dropwhile(lambda packet: packet.pts != address, self._demux())

    def _from_keyframe(self, packets: Iterator[av.Packet]) -> Iterator[Shown]:
        """No picture can be made of what comes before the first keyframe, in stored order or in shown order."""
        first_stamp, is_leading = None, True
        for count, packet in enumerate(dropwhile(lambda packet: not packet.is_keyframe, packets)):
            if not count:
                first_stamp = packet.pts
            elif is_leading:
                is_leading = self._is_leading(packet) if self.is_raw else (packet.pts or 0) < (first_stamp or 0)
            yield packet, not (packet.is_discard or (count and is_leading))

    def _demux(self, hear: Callable[[int, np.ndarray], None] | None = None) -> Iterator[av.Packet]:
        # Some recorders mark every packet as a keyframe, and for HEVC FFmpeg takes the container's word.
        units = self._units if self._codec == "hevc" and not self.is_raw else None
        heard, sound = self._container.streams.audio[:1] if hear else (), PacketDecoder(_start_s(self._stream))
        try:
            for packet in self._container.demux(self._stream, *heard):
                if hear and packet.stream.type == "audio":
                    for piece in sound.pieces(packet):
                        hear(*piece)
                elif packet.size:
                    if packet.pts is None:
                        packet.pts = packet.dts
                    if packet.is_keyframe and units:
                        packet.is_keyframe = units.starts_afresh(packet)
                    yield packet
        except av.InvalidDataError:
            self.damaged_packets += 1
        if self._reader.failure:
            raise self._reader.failure

    def _decode(
        self, packets: Iterator[Shown], first_frame: int, turns: Filters | None = None
    ) -> Iterator[av.VideoFrame]:
        self._decodings.append(Decoding(self._stream.codec_context, first_frame, turns))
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
        elif self.is_raw and self._keys and self._keys[-1][0] == count - 1 and self._is_leading(packet):
            self._keys[-1][0] += 1

    def _is_leading(self, packet: av.Packet) -> bool:
        return bool(self._units and self._units.is_leading(packet))


def _start_s(stream: av.stream.Stream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _duration_s(stream: av.stream.Stream) -> float | None:
    return float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None


@contextmanager
def open_video(reader: SourceReader, name: str, threads: int = 0) -> Iterator[Video]:
    with _opened(reader, name) as container:
        yield Video(container, reader, name, threads)


def embedded_pieces(reader: SourceReader, name: str) -> Iterator[Piece]:
    """Yield a video's first sound."""
    with _opened(reader, name) as container:
        decoder = PacketDecoder(_start_s(container.streams.video[0]))
        for packet in container.demux(audio=0):
            yield from decoder.pieces(packet)


@contextmanager
def _opened(reader: SourceReader, name: str) -> Iterator[InputContainer]:
    """A fault in the content is a ContentError, here and inside the block; an I/O error stays an OSError."""
    reader.seek(0)
    raw = RAW_HEVC if name.lower().endswith((".hevc", ".h265")) else None
    try:
        with av.open(reader, "r", format=raw, container_options=_OPEN_OPTIONS, metadata_errors="replace") as container:
            yield container
    except av.FFmpegError as error:
        if reader.failure:
            raise reader.failure from error
        if isinstance(error, MemoryError):
            raise
        cause = "is empty" if not reader.size else f"cannot be decoded ({error.strerror}); it may be cut short"
        raise ContentError(name, cause) from error
