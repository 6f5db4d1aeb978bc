"""Audio that is delivered as zstd over raw 48 kHz stereo 16-bit samples."""

import zstandard

from gamerec_platform.errors import ContentError
from gamerec_platform.store.reader import SourceReader

SAMPLE_RATE = 48_000
BYTES_A_SAMPLE = 4
MAX_INFLATED_BYTES = 1 << 30  # 93 minutes, in a layout whose files last 10 seconds


def count_samples(reader: SourceReader, name: str) -> int:
    """Inflate piece by piece and keep nothing."""
    inflated = 0
    try:
        with zstandard.ZstdDecompressor().stream_reader(reader, read_across_frames=True, closefd=False) as stream:
            while piece := stream.read(1 << 20):
                inflated += len(piece)
                if inflated > MAX_INFLATED_BYTES:
                    raise ContentError(
                        name, f"inflates to more than {MAX_INFLATED_BYTES >> 30} GiB, which is the limit"
                    )
    except zstandard.ZstdError as error:
        raise ContentError(name, f"is not zstd data ({error})") from error
    if inflated % BYTES_A_SAMPLE:
        raise ContentError(name, f"inflates to {inflated} bytes, which is not a whole number of stereo samples")
    return inflated // BYTES_A_SAMPLE
