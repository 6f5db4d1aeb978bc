"""An export's folder: whose it is, and which sessions in it are done."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.recording import Frozen
from gamerec_platform.outputs.export.plan import Plan
from gamerec_platform.store.location import SYSTEM_FOLDERS, LocalLocation, Location

WORK = ".gamerec-export"
CLAIM, LOCK = f"{WORK}/claim.json", f"{WORK}/lock"
DRAFTS, RECEIPTS, STAGED = f"{WORK}/drafts", f"{WORK}/receipts", f"{WORK}/staged"
FLAGS = {"including": "--with"}  # Any other option's flag has its own name.


class Receipt(Frozen):
    """Written once all of a session's files are in place."""

    clips: int
    parts: int
    rows: int
    source_frames: int
    frames_in_clips: int
    accepted_frames: int = 0
    presses_dropped: int = 0
    barred_frames: dict[str, int] = {}
    files: dict[str, int] = {}


@dataclass(frozen=True)
class ExportFolder:
    path: Path

    def holds(self, files: Mapping[str, int]) -> bool:
        found = {name: LocalLocation(self.path / name).stat() for name in files}
        return all(entry and entry.size == files[name] for name, entry in found.items())

    def receipt(self, number: int) -> Receipt | None:
        """None unless the session is done and its files are still there."""
        try:
            receipt = Receipt.model_validate_json(self._receipt_file(number).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return receipt if self.holds(receipt.files) else None

    def record(self, number: int, receipt: Receipt) -> Receipt:
        self._receipt_file(number).write_bytes(receipt.model_dump_json().encode())
        return receipt

    @contextmanager
    def draft(self, name: str) -> Iterator[Path]:
        """An empty folder, to be laid out like the export's own."""
        draft = self.path / DRAFTS / name
        LocalLocation(draft).delete()
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def publish(self, draft: Path) -> dict[str, int]:
        """Moves a draft's files into place, and returns their sizes."""
        sizes = {}
        for file in sorted(filter(Path.is_file, draft.rglob("*"))):
            name = file.relative_to(draft).as_posix()
            with file.open("r+b") as content:
                os.fsync(content.fileno())
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            sizes[name] = file.replace(self.path / name).stat().st_size
        return sizes

    def tidy(self) -> None:
        for name in (DRAFTS, STAGED):
            LocalLocation(self.path / name).delete()

    def _receipt_file(self, number: int) -> LocalLocation:
        return LocalLocation(self.path / RECEIPTS / f"{number:05d}.json")


def require_writable(path: Path) -> None:
    """It writes nothing, so that a command that is refused later leaves no folder behind."""
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"cannot export to {path}: {nearest} is {'read-only' if nearest.is_dir() else 'a file'}")


def require_free(path: Path) -> None:
    """Refuse a place that no export could take. That needs no plan, so a command asks before any work."""
    require_writable(path)
    if path.exists() and not (path / CLAIM).exists() and not _is_empty(path):
        raise UsageError(f"{path} holds files that are not an export; choose a new or empty folder")


@contextmanager
def claimed(path: Path, plan: Plan, replaces: bool) -> Iterator[ExportFolder]:
    """The folder must be new, empty, or hold this same export; with `replaces`, any export."""
    claim, lock = claim_of(plan), FileLock(path / LOCK)
    try:
        require_free(path)
        (path / WORK).mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise UsageError(f"another command is exporting to {path}") from None
    except OSError as error:
        raise UsageError(f"cannot export to {path}: {error.strerror}") from error
    try:
        if replaces and not _is_empty(path) and difference_from(LocalLocation(path / CLAIM), claim):
            for child in (child for child in path.iterdir() if child.name not in (WORK, *SYSTEM_FOLDERS)):
                LocalLocation(child).delete()
        if _is_empty(path):  # whatever was claimed before has written nothing, or has been deleted
            for name in (RECEIPTS, STAGED):
                LocalLocation(path / name).delete()
            LocalLocation(path / CLAIM).write_bytes(json.dumps(claim).encode())
        elif difference := difference_from(LocalLocation(path / CLAIM), claim):
            raise UsageError(f"{path} holds a different export ({difference}); delete it, or choose another folder")
        yield ExportFolder(path)
    finally:
        lock.release()


def _is_empty(path: Path) -> bool:
    return all(child.name in (WORK, *SYSTEM_FOLDERS) for child in path.iterdir())


def claim_of(plan: Plan) -> dict[str, object]:
    return {"fingerprint": plan.fingerprint, "release": plan.release} | to_jsonable_python(plan.options)


def difference_from(file: Location, ours: Mapping[str, object]) -> str | None:
    """Return how the claim in this file differs from ours, in words, or None if it does not."""
    try:
        theirs = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        return "its record is damaged"
    if flags := [name for name in sorted(ours) if name != "fingerprint" and theirs.get(name, ours[name]) != ours[name]]:
        return "with another " + ", ".join(FLAGS.get(name, f"--{name.replace('_', '-')}") for name in flags)
    return None if theirs.get("fingerprint") == ours["fingerprint"] else "its sessions, or gamerec, have changed since"
