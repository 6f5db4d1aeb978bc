"""A session's sound as pieces of 48 kHz stereo, whether it lies in its video or in a file of its own."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

import av
import numpy as np
import zstandard

from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.source_reader import SourceReader

SAMPLE_RATE, CHANNELS, SAMPLE = 48_000, 2, np.dtype("<i2")
MAX_INFLATED_BYTES = 1 << 30  # This is 93 minutes, in a layout whose files last 10 seconds.
Piece = tuple[int, np.ndarray]  # Its first sample, counted from its file's first picture, and its samples by channel.


def raw_pieces(reader: SourceReader, name: str) -> Iterator[Piece]:
    """Yield the sound of a file of compressed samples."""
    inflated, sample_bytes = 0, CHANNELS * SAMPLE.itemsize
    try:
        with zstandard.ZstdDecompressor().stream_reader(reader, read_across_frames=True, closefd=False) as stream:
            while piece := stream.read(1 << 20):
                offset, inflated = inflated // sample_bytes, inflated + len(piece)
                if inflated > MAX_INFLATED_BYTES:
                    limit = MAX_INFLATED_BYTES >> 30
                    raise ContentError(name, f"inflates to more than {limit} GiB, which is the limit")
                if inflated % sample_bytes:
                    cause = f"inflates to {inflated} bytes, which is not a whole number of stereo samples"
                    raise ContentError(name, cause)
                yield offset, np.frombuffer(piece, SAMPLE).reshape(-1, CHANNELS)
    except zstandard.ZstdError as error:
        raise ContentError(name, f"is not zstd data ({error})") from error


class PacketDecoder:
    """Decodes a video's packets of sound, in their order. `origin_s` is when its picture begins, on its own clock."""

    def __init__(self, origin_s: float) -> None:
        self._origin_s, self._expected = origin_s, 0
        self._resampler = av.AudioResampler("s16", "stereo", SAMPLE_RATE)

    def pieces(self, packet: av.Packet) -> Iterator[Piece]:
        """Yield the packet's sound. One that cannot be decoded leaves a gap, which the audit names."""
        try:
            frames = [each for frame in packet.decode() for each in self._resampler.resample(frame)]
        except (av.FFmpegError, ValueError):
            return
        for frame in frames:
            stamped = round(((frame.time or 0) - self._origin_s) * SAMPLE_RATE)
            # Containers round their timestamps to a millisecond, and following those would click.
            offset = self._expected if abs(stamped - self._expected) < SAMPLE_RATE // 500 else stamped
            self._expected = offset + frame.samples
            yield offset, frame.to_ndarray().reshape(-1, CHANNELS)


def sound_files(videos: Iterable[str], sounds: Iterable[str]) -> list[str]:
    """Return, for each video, the file that holds its sound: the one with its name, or else the video itself."""
    by_name = {PurePosixPath(path).name.partition(".")[0]: path for path in sounds}
    return [by_name.get(PurePosixPath(video).stem, video) for video in videos]
