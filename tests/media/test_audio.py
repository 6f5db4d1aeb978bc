import pytest
import zstandard

from gamerec_platform.media.sound import raw_pieces
from gamerec_platform.model.errors import ContentError
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.source_reader import SourceReader

MEBIBYTE = zstandard.compress(bytes(1 << 20))


def samples_in(tmp_path, content):
    (path := tmp_path / "0.pcm.zst").write_bytes(content)
    return sum(len(piece) for _, piece in raw_pieces(SourceReader(LocalLocation(path), len(content)), path.name))


def test_samples_are_counted_across_zstd_frames(tmp_path):
    assert samples_in(tmp_path, MEBIBYTE + zstandard.compress(bytes(40))) == (1 << 18) + 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"RIFF....WAVE", "is not zstd data"),
        (zstandard.compress(bytes(6)), "inflates to 6 bytes, which is not a whole number of stereo samples"),
        (MEBIBYTE * 100_000, "inflates to more than 1 GiB, which is the limit"),
    ],
    ids=["other format", "half a sample", "100 GiB"],
)
def test_bad_audio_names_its_fault(tmp_path, content, cause):
    with pytest.raises(ContentError, match=f"^0.pcm.zst: {cause}"):
        samples_in(tmp_path, content)
