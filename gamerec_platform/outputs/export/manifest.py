"""`manifest.json`: what an export holds, and the rules that made it."""

from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from gamerec_platform.model.labels import BY_RULE, PERSON
from gamerec_platform.model.recording import Frozen
from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.export.cutting import LONGEST_STEP
from gamerec_platform.outputs.export.options import ExportOptions
from gamerec_platform.outputs.export.plan import Description
from gamerec_platform.store.location import LocalLocation, Location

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
    "out. Clips are whole and do not overlap, and the rest of a stretch is dropped, unless `whole_stretches` is set.",
    "timing": "Each stream is shifted by its measured lag, which `timing_frames` gives. With `input_timing` as-played, "
    "the input is not. A row whose source is barred, or lies across a cut, is left out.",
    "look": "`look_right_deg` and `look_down_deg` are the turn that the hand commands, by the measured gain. They are "
    "null where the camera turned otherwise.",
    "faults": "No clip holds a damaged frame or a change of size, or comes within a second of a stretch that a "
    "finding calls misaligned, unmatched or frozen. `lag_frames` is what was measured and is still in the rows.",
    "gate": "No clip holds typed text, a menu, a black picture, a second copy of footage, or input that is silent "
    "under a moving camera, unless `options` asks for it. Silent input that is asked for is null.",
    "labels": "No clip holds what a label excludes. `accepted_frames` have a person's word in place of a proof.",
    "fit": "`picture_box` is where the whole source picture lies, as left, top, right and bottom; null if it fills the "
    "clip exactly. Around it the picture is black and there is no depth. `intrinsics` follow it.",
    "repairs": "For a shift L, frame k has the stream's row k + L. Frames that this leaves without data are left out. "
    "A session's `repair` has its shifts, and any correction of its depth, pose or lens. The clips have them applied.",
    "depth": "Codes are the source's own unless a `repair` corrects them, resized by nearest pixel. "
    "A code above max_valid_code has no depth. "
    "Else depth = ((1 + k)^(code / top_code) - 1) / k * far_m, which is in metres if is_metric. "
    "Depth that a mapping reads has 16-bit codes, and in WebDataset also `metres`, with the source's own precision.",
    "absent": "What is absent or unknown is null in WebDataset and NaN in LeRobot. Only LeRobot's `action` and "
    "`observation.state` have 0 there, which `action_mask` and `state_mask` mark.",
    "splits": "Whole sessions, dealt by count within each title. Near-duplicates, the runs or files of one supplier "
    "session and co-op partners share a split. A session that was exported before keeps its split.",
}


class ExportedSession(Description):
    clips: int
    rows: int | None = None  # In all of its clips. An earlier gamerec did not say.
    source_frames: int
    frames_in_clips: int
    accepted_frames: int = 0  # Of those, the ones that a person accepted without proof.
    presses_dropped: int = 0  # from its clips, by --without unbound-keys
    # Both are null in the manifest of an earlier gamerec, which did not say.
    repair: dict[str, Any] | None = None  # All that differs from the delivery; empty if nothing does.
    redistributable: bool | None = None
    caption_sources: list[str] = [BY_RULE]  # Also `person`, or the name of a model.


class Manifest(Frozen):
    version: int
    fingerprint: str
    release: str
    options: ExportOptions
    width: int
    height: int
    rows_a_clip: int  # With whole stretches, this is only the length of a window for which none is given.
    policy: dict[str, str] = POLICY
    left_out: dict[str, int]  # sessions, by reason
    barred_s: dict[str, float] = {}  # What the gate kept in of the other sessions, by reason.
    failed: list[str]  # sessions that the same command would try again
    notes: list[str]
    sessions: list[ExportedSession]
    files: dict[str, int]  # with their sizes

    @property
    def accepted_hours(self) -> float:
        return sum(session.accepted_frames / session.source_fps for session in self.sessions) / 3600

    @property
    def caption_makers(self) -> list[str]:
        """Return, in words, how its captions were made."""
        words = {BY_RULE: "made by rule", PERSON: "written by a person"}
        sources = sorted({source for session in self.sessions for source in session.caption_sources})
        return [words.get(source, f"model-labelled by {source}") for source in sources]

    @classmethod
    def read(cls, folder: Path | Location) -> Self | None:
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
