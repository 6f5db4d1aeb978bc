"""An export's folder: whose it is, which sessions in it are done, and its manifest."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.recording import Frozen
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.export.clips import LONGEST_STEP
from gamerec_platform.outputs.export.options import ExportOptions
from gamerec_platform.outputs.export.plan import Description, Plan
from gamerec_platform.store.location import SYSTEM_FOLDERS, LocalLocation

WORK = ".gamerec-export"
CLAIM, LOCK = f"{WORK}/claim.json", f"{WORK}/lock"
DRAFTS, RECEIPTS, STAGED = f"{WORK}/drafts", f"{WORK}/receipts", f"{WORK}/staged"
FLAGS = {"including": "--with"}  # Any other option's flag has its own name.


class Receipt(Frozen):
    """Written once all of a session's files are in place."""

    clips: int
    parts: int
    source_frames: int
    frames_in_clips: int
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


@contextmanager
def claimed(path: Path, plan: Plan, replaces: bool) -> Iterator[ExportFolder]:
    """The folder must be new, empty, or hold this same export; with `replaces`, any export."""
    claim = {"fingerprint": plan.fingerprint, "release": plan.release} | to_jsonable_python(plan.options)
    lock = FileLock(path / LOCK)
    try:
        if path.exists() and not (path / CLAIM).exists() and not _is_empty(path):
            raise UsageError(f"{path} holds files that are not an export; choose a new or empty folder")
        (path / WORK).mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise UsageError(f"another command is exporting to {path}") from None
    except OSError as error:
        raise UsageError(f"cannot export to {path}: {error.strerror}") from error
    try:
        if replaces and not _is_empty(path) and _difference(path / CLAIM, claim):
            for child in (child for child in path.iterdir() if child.name not in (WORK, *SYSTEM_FOLDERS)):
                LocalLocation(child).delete()
        if _is_empty(path):  # whatever was claimed before has written nothing, or has been deleted
            for name in (RECEIPTS, STAGED):
                LocalLocation(path / name).delete()
            LocalLocation(path / CLAIM).write_bytes(json.dumps(claim).encode())
        elif difference := _difference(path / CLAIM, claim):
            raise UsageError(f"{path} holds a different export ({difference}); delete it, or choose another folder")
        yield ExportFolder(path)
    finally:
        lock.release()


def _is_empty(path: Path) -> bool:
    return all(child.name in (WORK, *SYSTEM_FOLDERS) for child in path.iterdir())


def _difference(file: Path, ours: Mapping[str, object]) -> str | None:
    try:
        theirs = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        return "its record is damaged"
    if flags := [name for name in ours if name != "fingerprint" and theirs.get(name) != ours[name]]:
        return "with another " + ", ".join(FLAGS.get(name, f"--{name.replace('_', '-')}") for name in flags)
    return None if theirs.get("fingerprint") == ours["fingerprint"] else "its sessions, or gamerec, have changed since"


# `manifest.json`: what an export holds, and the rules that made it.
MANIFEST = "manifest.json"
POLICY = {
    "pictures": "Ticks run at `fps` from the start of each unbroken stretch. Each takes the nearest source frame, or "
    "the earlier of two. No picture is repeated or blended, and `duration_s` is a row's true length.",
    "interval": "A row holds the input from its picture to the next one, and the pose and depth of its picture.",
    "mouse": "Mouse and scroll counts are summed over the interval.",
    "gamepad": "A stick or a trigger is its mean over the interval. Only sessions with a gamepad have these columns.",
    "held": "Held keys and buttons are those at the interval's end.",
    "taps": "Every press and release in the interval is kept, so a tap survives. So is every action.",
    "slow_sources": "A session more than 1% slower than `fps` is left out. Within a session, a gap of more than "
    f"{LONGEST_STEP} intervals between two pictures ends a clip.",
    "cuts": "No row spans a pause, a teleport or a lost focus. A session's last row has no next frame, and is left "
    "out. Clips are whole and do not overlap; the rest of a stretch is dropped.",
    "faults": "No clip holds a damaged frame or a change of size, or comes within a second of a stretch that a "
    "finding calls misaligned, unmatched or frozen. `lag_frames` is what was measured and is still in the rows.",
    "gate": "No clip holds typed text, a menu, a black picture, a second copy of footage, or input that is silent "
    "under a moving camera, unless `options` asks for it. Silent input that is asked for is null.",
    "fit": "`picture_box` is where the whole source picture lies, as left, top, right and bottom; null if it fills the "
    "clip exactly. Around it the picture is black and there is no depth. `intrinsics` follow it.",
    "repairs": "For a shift L, frame k has the stream's row k + L. Frames that this leaves without data are left out.",
    "depth": "Codes are the source's own, resized by nearest pixel. A code above max_valid_code has no depth. "
    "Else depth = ((1 + k)^(code / top_code) - 1) / k * far_m, which is in metres if is_metric. "
    "Depth that a mapping reads has 16-bit codes, and in WebDataset also `metres`, with the source's own precision.",
    "absent": "What is absent or unknown is null in WebDataset and NaN in LeRobot, never zero.",
    "splits": "Whole sessions, dealt by count within each title. Near-duplicates, the runs or files of one supplier "
    "session and co-op partners share a split. A session that was exported before keeps its split.",
}


class ExportedSession(Description):
    clips: int
    source_frames: int
    frames_in_clips: int
    presses_dropped: int = 0  # from its clips, by --without unbound-keys


class Manifest(Frozen):
    version: int
    fingerprint: str
    release: str
    options: ExportOptions
    width: int
    height: int
    rows_a_clip: int
    policy: dict[str, str] = POLICY
    left_out: dict[str, int]  # sessions, by reason
    barred_s: dict[str, float] = {}  # What the gate kept in of the other sessions, by reason.
    failed: list[str]  # sessions that the same command would try again
    notes: list[str]
    sessions: list[ExportedSession]
    files: dict[str, int]  # with their sizes

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None

    def write(self, folder: Path) -> None:
        LocalLocation(folder / MANIFEST).write_bytes(self.model_dump_json(indent=1).encode())


def list_left_out(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in left_out.items()) or "none"


def list_barred(barred_s: dict[str, float]) -> str:
    return ", ".join(f"{duration(seconds / 3600)} {bar}" for bar, seconds in barred_s.items()) or "none"
