"""Make sure that a source is still the one that was audited."""

from collections.abc import Iterator
from contextlib import contextmanager

from gamerec_platform.errors import StepError
from gamerec_platform.export.plan import Source
from gamerec_platform.session import SourceFile
from gamerec_platform.store.location import Entry
from gamerec_platform.store.reader import SourceReader

DECODED = ("video", "depth")


@contextmanager
def unchanged(source: Source) -> Iterator[None]:
    """Checks before the block and after it. A frozen release pins its tables, so its logs are free to change."""
    files = [f for f in source.recording.files if f.is_present and (f.stream in DECODED or not source.is_frozen)]
    before = [(source.root / file.path).stat() for file in files]
    for file, entry in zip(files, before, strict=True):
        if not _is_as_audited(source, file, entry):
            remedy = "restore it" if source.is_frozen else "restore it, or audit the session again with `gamerec run`"
            raise StepError(f"{file.path} {'has changed' if entry else 'is gone'} since the audit; {remedy}")
    yield
    for file, entry in zip(files, before, strict=True):
        if (source.root / file.path).stat() != entry:
            raise StepError(f"{file.path} changed during the export")


def _is_as_audited(source: Source, file: SourceFile, entry: Entry | None) -> bool:
    if entry is None or entry.size != file.size_bytes:
        return False
    if entry.version == file.version:
        return True
    hashes = {row["path"]: row["sha256"] for row in source.audit.table("files").to_pylist()}
    return SourceReader(source.root / file.path, entry.size).sha256() == hashes[file.path]  # it may be only touched
