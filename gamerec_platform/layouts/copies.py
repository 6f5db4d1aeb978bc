"""Tell a second copy of a recording from a different recording with the same id."""

from gamerec_platform.session import Recording
from gamerec_platform.store.storage import Storage

PROBE_BYTES = 1 << 20
PROBES = 4


def is_copy(first: Recording, second: Recording, storage: Storage) -> bool:
    """The same files with the same sizes, declared hashes and bytes.

    A file of more than 4 MiB is compared at four places only: reading 35 GB twice on every run would cost more
    than all the rest, and only the first copy is ever audited or used.
    """
    ours, theirs = (
        [file.model_copy(update={"version": None}) for file in recording.files if not file.is_shared]
        for recording in (first, second)
    )
    if ours != theirs:
        return False
    roots = storage.locate(first.root), storage.locate(second.root)
    for file in ours:
        size = file.size_bytes or 0
        last = size - PROBE_BYTES
        offsets = (
            range(0, size, PROBE_BYTES)
            if size <= PROBES * PROBE_BYTES
            else (last * i // (PROBES - 1) for i in range(PROBES))
        )
        for offset in offsets:
            if len({(root / file.path).read_range(offset, PROBE_BYTES) for root in roots}) > 1:
                return False
    return True
