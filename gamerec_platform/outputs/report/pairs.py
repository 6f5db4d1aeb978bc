"""A moment of each repeated stretch, beside the same moment of its original."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import blanked, rgb
from gamerec_platform.model.columns import runs
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import RecordingInfo
from gamerec_platform.model.settings import Blanks
from gamerec_platform.outputs.inspection.of_session import first_lost, subject_of, without_excluded
from gamerec_platform.outputs.inspection.preview import preview_size, webp_address
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.outputs.new_play import Filler, Repeat
from gamerec_platform.steps.stored import KEYFRAME_INDEX
from gamerec_platform.store.home import Home
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Output

MOST_PAIRS = 100


@dataclass(frozen=True)
class Viewfinder:
    """The little that it takes to show one picture of a session later, as far as the gate allows."""

    recording: RecordingInfo
    root: Location
    keyframes: pa.Table
    size: tuple[int, int]
    frame_of_second: np.ndarray
    hidden: np.ndarray  # The spans of frames that may not be shown.
    blanks: Blanks

    @classmethod
    def of(cls, subject: Subject, root: Location, keyframes: pa.Table) -> Self:
        edges_s, glimpse = subject.clock.edges_s, subject.glimpse
        frames = np.interp(np.arange(np.ceil(edges_s[-1]) + 1), edges_s, np.arange(len(edges_s)))
        hidden = runs(glimpse.is_hidden)
        return cls(subject.recording, root, keyframes, preview_size(subject), frames, hidden, glimpse.blanks)

    @classmethod
    def in_home(cls, home: Home, session_id: str, outputs: Mapping[str, Output]) -> Self | None:
        """The report goes to a supplier, so it shows nothing of the home that may not be passed on."""
        record = home.restricted_session(session_id)
        root = home.storage.locate(record.recording.root)
        if not record.restrictions.allows("redistributable") or first_lost(root, record.recording.present("video")):
            return None
        subject = without_excluded(home, subject_of(record, outputs))
        return cls.of(subject, root, outputs[KEYFRAME_INDEX].table("keyframes"))

    def picture(self, time_s: float) -> str | None:
        """Return it as a data address, or None if it may not be shown or cannot be read."""
        frame = int(np.interp(time_s, np.arange(len(self.frame_of_second)), self.frame_of_second))
        if ((self.hidden[:, 0] <= frame) & (frame < self.hidden[:, 1])).any():
            return None
        with suppress(ContentError), Footage(self.root, self.recording, "video", self.keyframes) as footage:
            for _, shown in footage.read(frame, frame + 1):
                return webp_address(blanked(rgb(shown, *self.size), self.blanks))
        return None


@dataclass(frozen=True)
class Pair:
    session_id: str
    repeat: Repeat
    time_s: float
    picture: str | None
    original_picture: str | None


def longest_pairs(
    fillers: Mapping[str, Filler], delivered: Mapping[str, Viewfinder], owned: Callable[[str], Viewfinder | None]
) -> list[Pair]:
    """Return the longest stretch that each two sessions share, for up to MOST_PAIRS of them."""
    repeats = [(name, repeat) for name, filler in fillers.items() for repeat in filler.repeats]
    longest: dict[tuple[str, str, bool], Repeat] = {}
    for name, repeat in sorted(repeats, key=lambda each: each[1].start_s - each[1].end_s):
        longest.setdefault((name, repeat.original_session_id, repeat.is_owned), repeat)
    pairs = []
    for (name, other, is_owned), repeat in list(longest.items())[:MOST_PAIRS]:
        time_s, original = (repeat.start_s + repeat.end_s) / 2, owned(other) if is_owned else delivered[other]
        pictures = delivered[name].picture(time_s), original.picture(time_s + repeat.offset_s) if original else None
        # Both show the same, so what one of them may not show, the other may not either.
        pairs.append(Pair(name, repeat, time_s, *(pictures if all(pictures) else (None, None))))
    return pairs
