"""Choose the frames of a title that are read, and fetch their pictures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import decode_image, fitted, rgb
from gamerec_platform.model.bars import Bar
from gamerec_platform.model.columns import runs
from gamerec_platform.steps.barred import BarredStretches
from gamerec_platform.steps.declaration import AUDIT, Member
from gamerec_platform.steps.release.chat.reader import SHORT_SIDE
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX
from gamerec_platform.store.storage import Storage

MOST_FRAMES = 120  # So many are read of a title, however much there is of it.
MOST_TYPINGS = 10  # Frames are read around so many of its stretches of typing.
EVERY_S = 1.5  # A message stays for some seconds, so closer frames would show nothing new.
AFTER_TYPING_S = (0.0, 1.0)  # What was typed appears once it is sent, or when the server has passed it on.
NOT_SHOWN = (Bar.TYPING, Bar.MENU, Bar.BLACK, Bar.UNFOCUSED)  # The gate cuts these out, so their text needs no blank.
FLAGS = ("is_typing", "is_menu", "is_black", "is_unfocused", "is_damaged")
HAND = ("keys", "buttons", "pad_buttons", "mouse_dx", "mouse_dy", "right_stick_x", "right_stick_y")


class Chosen(NamedTuple):
    """A session's frames that are read, in order."""

    frames: np.ndarray
    is_near_typing: np.ndarray


def has_its_video(member: Member, storage: Storage) -> bool:
    """Return whether the files of its picture are there, with the sizes that were audited."""
    recording = member.record.recording
    root, videos = storage.locate(recording.root), recording.present("video")
    found = root.map(lambda file: (root / file.path).stat(), videos)
    return all(entry and entry.size == file.size_bytes for entry, file in zip(found, videos, strict=True))


def chosen_frames(members: Sequence[Member], without_video: Sequence[bool]) -> list[Chosen]:
    """Return each session's frames: those around typing, and others evenly spread over the title."""
    typings, others = [], []
    for number, (member, is_gone) in enumerate(zip(members, without_video, strict=True)):
        around, spread = _candidates(member, is_gone)
        typings.append(np.stack([np.full_like(around, number), around], axis=-1))
        others.append(np.stack([np.full_like(spread, number), spread], axis=-1))
    first = _evenly(np.concatenate(typings), MOST_TYPINGS).reshape(-1, 2)
    chosen = np.unique(np.concatenate([first, _evenly(np.concatenate(others), MOST_FRAMES - len(first))]), axis=0)
    frames = [chosen[chosen[:, 0] == number, 1] for number in range(len(members))]
    return [Chosen(own, np.isin(own, first[first[:, 0] == number, 1])) for number, own in enumerate(frames)]


def pictures_of(member: Member, frames: np.ndarray, is_gone: bool, storage: Storage) -> Iterator[np.ndarray]:
    """Yield each of these frames from the session's video, or from its stored samples if that is gone."""
    if not len(frames):
        return
    if is_gone:
        samples = member.outputs["frame_samples"].table("sample_images", ["frame", "rgb_jpeg"])
        yield from map(decode_image, samples.filter(np.isin(samples["frame"].to_numpy(), frames))[1].to_pylist())
        return
    recording, index = member.record.recording, member.outputs[KEYFRAME_INDEX].table("keyframes")
    with Footage(storage.locate(recording.root), recording, "video", index) as footage:
        for wanted in frames.tolist():
            for _, frame in footage.read(wanted, wanted + 1):
                yield rgb(frame, *fitted(frame.width, frame.height, SHORT_SIDE))


def _candidates(member: Member, is_gone: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a row of frames for each stretch of typing, and the frames that are spread over the session."""
    outputs = member.outputs
    rows, fps = outputs["frame_tables"].table("frames", [*FLAGS, *HAND]), outputs[EVIDENCE].facts["fps"]
    barred = BarredStretches(rows, outputs[EVIDENCE], outputs[AUDIT]).flags(NOT_SHOWN)
    usable = np.flatnonzero(~np.any([*barred.values(), np.asarray(rows["is_damaged"].fill_null(False))], axis=0))
    if is_gone:
        spread = usable = np.intersect1d(usable, outputs["frame_samples"].table("samples", ["frame"])[0].to_numpy())
    else:
        spread = usable[:: max(1, round(EVERY_S * fps))]
    if not len(usable):
        return np.zeros((0, 1 + len(AFTER_TYPING_S)), int), spread
    starts, ends = runs(barred[Bar.TYPING]).T
    before = np.searchsorted(usable, starts) - 1  # A player often types in answer to what is on the screen.
    after = np.searchsorted(usable, ends[:, None] + np.multiply(AFTER_TYPING_S, fps))
    return usable[np.column_stack([before, after]).clip(0, len(usable) - 1)], spread


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
