import hashlib
import random

import pytest

from gamerec_platform.store import source_reader as reader
from gamerec_platform.store.location import LocalLocation


@pytest.mark.parametrize("seed", range(5))
def test_any_pattern_of_reads_gives_the_bytes_and_the_hash(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 64)
    chance = random.Random(seed)
    (tmp_path / "file").write_bytes(data := chance.randbytes(chance.randrange(2000)))
    source = reader.SourceReader(LocalLocation(tmp_path / "file"), len(data))
    for _ in range(40):
        start, size = chance.randrange(len(data) + 50), chance.randrange(300)
        source.seek(start)
        assert source.read(size) == data[start : start + size]
    assert source.sha256() == hashlib.sha256(data).hexdigest()


def test_a_file_that_shrinks_is_an_io_error_that_stays(tmp_path):
    (tmp_path / "file").write_bytes(b"short")
    source = reader.SourceReader(LocalLocation(tmp_path / "file"), 100)
    with pytest.raises(OSError, match="changed while it was being read"):
        source.read(10)
    (tmp_path / "file").write_bytes(bytes(100))
    with pytest.raises(OSError, match="changed while it was being read"):
        source.sha256()
