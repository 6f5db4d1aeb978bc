"""Hold the delivered files to what their manifest declares."""

from collections.abc import Iterable, Iterator, Mapping

from gamerec_platform.findings import Code, Finding
from gamerec_platform.session import SourceFile

# Redacting a title takes a few bytes from some lines. A file that lacks more than this has lost records.
REDACTED_SHARE, REDACTED_BYTES = 0.1, 1024


def check_files(files: Iterable[SourceFile], hashes: Mapping[str, str | None]) -> Iterator[Finding]:
    for file in files:
        if file.size_bytes is None:
            yield Finding("error", Code.FILE_MISSING, f"{file.path} is declared, and absent.")
            continue
        lacking = 0 if file.declared_bytes is None else file.declared_bytes - file.size_bytes
        found = hashes[file.path]  # None for a file that was refused
        if not lacking and (found is None or (file.declared_sha256 or found).lower() == found):
            continue
        fault = f"{file.path} does not match its declared SHA-256"
        if lacking:
            fault = f"{file.path} has {file.size_bytes:,} bytes, and {file.declared_bytes:,} are declared"
        if file.is_media:
            yield Finding("error", Code.HASH_MISMATCH, f"{fault}.")
        elif lacking > max(REDACTED_SHARE * (file.declared_bytes or 0), REDACTED_BYTES):
            yield Finding("error", Code.FILE_TRUNCATED, f"{fault}: more is gone than a redaction explains.")
        elif lacking > 0:
            yield Finding("warning", Code.TEXT_REDACTED, f"{fault}, as after a redaction.")
        else:
            yield Finding("warning", Code.TEXT_CHANGED, f"{fault}: it was edited or saved again.")
