"""Go through each media file from end to end, and note what it holds."""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import av
import numpy as np
import pyarrow as pa

from gamerec_platform.media.footage import KEYFRAMES
from gamerec_platform.media.sound import SAMPLE_RATE, raw_pieces
from gamerec_platform.media.stills import ImageSequence, Media, open_media
from gamerec_platform.media.survey import Kept, Survey
from gamerec_platform.media.video import MAX_FRAMES, VIDEO_SUFFIXES, Keyframes, Video, open_video
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import PictureForm, RecordingInfo, SourceFile
from gamerec_platform.model.schemas import conform
from gamerec_platform.steps.scan.sound import SoundLog
from gamerec_platform.store.location import Location
from gamerec_platform.store.source_reader import SourceReader


@dataclass
class MediaFile:
    source: SourceFile
    recording: RecordingInfo
    root: Location
    on_block: Callable[[], None]
    sound: SoundLog | None = None  # Where there is one, the sound is decoded into it as the file is read.
    sha256: str | None = None
    fault: str | None = None
    frames: int = 0  # for audio, samples
    width: int | None = None
    height: int | None = None
    audio_s: float | None = None
    has_audio: bool = False
    damaged_packets: int = 0
    damaged_frames: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    has_raced: bool = False
    nvdec_frames: int = 0
    bits: int | None = None  # of a value in an image
    rate: Fraction | None = None
    form: PictureForm | None = None
    expected_frames: int = 0
    times_s: np.ndarray = field(default_factory=lambda: np.zeros(0))
    packet_bytes: np.ndarray = field(default_factory=lambda: np.zeros(0))
    keyframes: Keyframes = field(default_factory=lambda: Keyframes(np.zeros(0, int), np.zeros(0, int)))

    def read_header(self) -> None:
        with suppress(ContentError), open_media(self._reader, self.source, self.recording, 1) as video:
            self._note_header(video)
            if isinstance(video, Video) and self.source.path.lower().endswith(VIDEO_SUFFIXES):
                self.form = video.picture_form()

    def survey(self, survey: Survey[Kept], first: int, threads: int) -> Iterator[Kept | None]:
        return self._read(threads, lambda media: media.survey(survey, first))

    def count(self) -> None:
        """Without decoding a picture."""
        if self.source.stream != "audio":
            for _ in self._read(1, _no_frames):
                pass
            return
        try:
            samples = 0
            for offset, piece in raw_pieces(self._reader, self.source.path):
                samples += len(piece)
                if self.sound:
                    self.sound.add(offset, piece)
            self.frames = samples
            self.has_audio, self.audio_s = True, self.frames / SAMPLE_RATE
        except ContentError as error:
            self.fault = str(error)
        self._finish()

    def stretches(self, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yield the frames of these spans, roughly decoded and numbered. The file must have been counted."""
        with open_video(self._reader, self.source.path, 1) as video:
            video.decode_roughly()
            for start, end in spans:
                yield from zip(range(start, end), video.frames_from(start, self.keyframes), strict=False)

    def _read(self, threads: int, frames_of: Callable[[Media], Iterator[Kept | None]]) -> Iterator[Kept | None]:
        self._reader.seek(0)
        decoded = 0
        try:
            with open_media(self._reader, self.source, self.recording, threads) as video:
                self._note_header(video)
                if self.sound and isinstance(video, Video):
                    video.hear = self.sound.add
                for kept in frames_of(video):
                    decoded += kept is not None
                    yield kept
                shown = video.timestamps()
                if not (len(shown) if frames_of is _no_frames else decoded):
                    raise ContentError(self.source.path, "holds no frame that can be decoded")
                self.frames, self.times_s = len(shown), shown * float(video.time_base)
                self.keyframes, self.packet_bytes = video.keyframes(), np.array(video.packet_bytes)
                self.damaged_packets, self.damaged_frames = video.damaged_packets, video.damaged_frames()
                self.has_raced = video.has_raced
                self.nvdec_frames = video.nvdec_frames if isinstance(video, Video) else 0
        except ContentError as error:
            self.fault = str(error)
        self._finish()

    def _note_header(self, video: Media) -> None:
        self.width, self.height, self.rate = video.width, video.height, video.nominal_rate
        self.has_audio, self.audio_s = video.has_audio, video.audio_s
        self.bits = video.bits if isinstance(video, ImageSequence) else None
        by_length = round((video.duration_s or 0) * (video.nominal_rate or 0))
        self.expected_frames = min(video.header_frames or by_length, MAX_FRAMES)

    @cached_property
    def _reader(self) -> SourceReader:
        return SourceReader(self.root / self.source.path, self.source.size_bytes or 0, self.on_block)

    def _finish(self) -> None:
        reader = self._reader
        # Its blocks go with it. Those of another picture stay for `stretches`, which then reads no short file twice.
        is_another_picture = self.source.stream in ("normals", "rendition")
        if not (is_another_picture and self.source in self.recording.renditions.values()):
            del self._reader
        self.sha256 = reader.sha256()
        now = reader.location.stat()
        if now is None or (now.size, now.version) != (self.source.size_bytes, self.source.version):
            raise OSError(errno.ESTALE, "the file has changed since it was listed", reader.location.uri)


def _no_frames(video: Media) -> Iterator[None]:
    for _ in video.packets():
        pass
    return iter(())


def unsound_maps(depths: list[MediaFile]) -> np.ndarray:
    """Return the frames whose depth map is another frame's, or has fewer bits than most. The latter are marked."""
    usual = max(Counter(file.bits or 0 for file in depths).items(), key=lambda count: count[::-1], default=(0,))[0]
    for file in depths:
        if file.bits and file.bits < usual:
            file.damaged_packets = 1
    is_unsound = [file.source.is_stand_in or bool(file.bits and file.damaged_packets) for file in depths]
    return np.flatnonzero(np.repeat(is_unsound, np.array([file.frames for file in depths], int)))


def keyframe_index(files: list[MediaFile], streams: Iterable[str] = ("video", "depth")) -> pa.Table:
    parts = [KEYFRAMES.empty_table()]
    for stream in streams:
        if own := [file for file in files if file.source.stream == stream]:
            frames = np.array([file.frames for file in own])
            rows = np.repeat(np.arange(len(own)), [len(file.keyframes.frames) for file in own])
            columns = {
                "path": pa.array([file.source.path for file in own]).take(rows),
                "file_start": (np.cumsum(frames) - frames)[rows],
                "file_frames": frames[rows],
                "frame": np.concatenate([file.keyframes.frames for file in own]),
                "address": np.concatenate([file.keyframes.addresses for file in own]),
            }
            parts.append(conform(KEYFRAMES, columns))
    return pa.concat_tables(parts)
