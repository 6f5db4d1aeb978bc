"""From the lines that were read in a title's frames, find the rectangles in which messages come and go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamerec_platform.model.settings import Blanks
from gamerec_platform.steps.release.chat.reader import Line
from gamerec_platform.steps.release.chat.wording import count_wordings, is_message, is_sentence, is_spoken

MOST_SHARE = 0.14  # Only chat that was seen may take more of the picture. Whole pixels add about a point.
LONGER = 0.25  # Frames that were not read may have lines that are longer by this share.
ALIGNED = 0.015  # The lines of one place begin, end or have their middles within this share of the picture's width.
NEXT_ROW = 1.6  # Their rows are at most so many heights of a line apart.
SAME_HEIGHT = 1.5  # And none is more than so many times as high as the next.
CHANGING = 3  # A row that says so many different things is a feed of messages.
STAYING = 0.75  # One text that is in this share of the frames is a label.
CROSSHAIR = (0.47, 0.45, 0.53, 0.55)
ANCHORS = (0.0, 1.0, 0.5)  # A place's lines are set against its left side, its right side or its middle.


@dataclass(frozen=True)
class Places:
    rectangles: Blanks
    is_whole: bool  # It is false where lines that only may be chat are left, for want of room.


@dataclass(frozen=True)
class _Stack:
    """Lines from any frames that are set in rows against one anchor."""

    boxes: np.ndarray
    texts: np.ndarray
    frames: np.ndarray
    anchor: float

    @cached_property
    def wordings(self) -> int:
        """The most that one row has had. The rows of a menu differ from each other, but none of them changes."""
        _, tops, _, bottoms = self.boxes.T
        middles = (tops + bottoms) / 2
        rows = np.round((middles - middles.min()) / (bottoms - tops).mean()) if len(middles) else middles
        return max((count_wordings(self.texts[rows == row]) for row in np.unique(rows)), default=0)

    @cached_property
    def frames_seen(self) -> int:
        return len(np.unique(self.frames))

    @property
    def is_feed(self) -> bool:
        """A sign in the world is seldom in one place twice, and does not say another thing when it is."""
        return self.wordings >= CHANGING and self.frames_seen >= CHANGING

    def is_talk(self, frames_read: int) -> bool:
        return self._comes_and_goes(frames_read) and count_wordings(filter(is_spoken, self.texts)) > 1

    def may_be_chat(self, frames_read: int, near_typing: np.ndarray) -> bool:
        """A lone sentence is taken for a prompt of the game's, unless it has a speaker or appears around typing."""
        may_be_typed = self.frames_seen > 1 and any(map(is_sentence, self.texts[np.isin(self.frames, near_typing)]))
        is_said = may_be_typed or any(map(is_spoken, self.texts))
        return self.is_feed or (is_said and self._comes_and_goes(frames_read))

    def _comes_and_goes(self, frames_read: int) -> bool:
        return self.wordings > 1 or self.frames_seen < STAYING * frames_read

    def outside(self, rectangles: Sequence[np.ndarray]) -> "_Stack":
        """Return its lines whose middles lie in none of these."""
        middles, sides = (self.boxes[:, None, :2] + self.boxes[:, None, 2:]) / 2, np.reshape(rectangles, (-1, 4))
        is_free = ~((sides[:, :2] <= middles) & (middles <= sides[:, 2:])).all(axis=2).any(axis=1)
        return _Stack(self.boxes[is_free], self.texts[is_free], self.frames[is_free], self.anchor)

    def rectangle(self, longer: float = 0.0) -> np.ndarray:
        """Return the one that holds all of its lines, made longer at the ends that are not anchored."""
        lefts, tops, rights, bottoms = self.boxes.T
        left, right = lefts.min(), rights.max()
        more = longer * (right - left)
        return np.clip([left - more * self.anchor, tops.min(), right + more * (1 - self.anchor), bottoms.max()], 0, 1)


def find_places(lines_by_frame: Sequence[Sequence[Line]], near_typing: np.ndarray) -> Places:
    """Chat is the busiest feed, and any place where people talk. All that was seen of it is covered.

    What room is left goes to longer lines than those, and then to what only may be chat. `near_typing` has the
    places in `lines_by_frame` of the frames around typing.
    """
    stacks = sorted(_stacks(lines_by_frame), key=lambda stack: (-stack.wordings, -len(stack.texts)))
    chats: list[_Stack] = []
    for stack in stacks:
        rest = stack.outside([each.rectangle() for each in chats])
        if rest.is_talk(len(lines_by_frame)) or (rest.is_feed and not chats):
            chats.append(rest)
    taken, is_whole = [chat.rectangle() for chat in chats], True
    for number, chat in enumerate(chats):
        taken[number] = _widened(taken[number], chat.rectangle(longer=LONGER), MOST_SHARE - share_of(taken))
    for stack in stacks:
        rest = stack.outside(taken)
        if rest.may_be_chat(len(lines_by_frame), near_typing):
            if share_of([*taken, seen := rest.rectangle()]) > MOST_SHARE:
                is_whole = False
                continue
            taken.append(_widened(seen, rest.rectangle(longer=LONGER), MOST_SHARE - share_of([*taken, seen])))
    return Places(tuple(part for each in taken for part in _around_crosshair(*each.round(4).tolist())), is_whole)


def share_of(rectangles: Sequence[np.ndarray] | Blanks) -> float:
    """Return the share of the picture that they cover together."""
    sides = np.reshape(rectangles, (-1, 4))
    xs, ys = np.unique(sides[:, ::2]), np.unique(sides[:, 1::2])
    in_columns = (sides[:, :1] <= xs[:-1]) & (xs[1:] <= sides[:, 2:3])
    in_rows = (sides[:, 1:2] <= ys[:-1]) & (ys[1:] <= sides[:, 3:])
    return float(np.diff(ys) @ (in_rows.T @ in_columns) @ np.diff(xs))


def _stacks(lines_by_frame: Sequence[Sequence[Line]]) -> Iterator[_Stack]:
    """Yield each line once for each anchor."""
    messages = [(frame, line) for frame, lines in enumerate(lines_by_frame) for line in lines if is_message(line.text)]
    if not messages:
        return
    from scipy.sparse.csgraph import connected_components  # SciPy is slow to import.

    frames, texts = np.array([frame for frame, _ in messages]), np.array([line.text for _, line in messages], object)
    boxes = np.array([line.box for _, line in messages])
    lefts, tops, rights, bottoms = boxes.T
    heights, middles = bottoms - tops, (tops + bottoms) / 2
    lower, higher = np.minimum.outer(heights, heights), np.maximum.outer(heights, heights)
    are_near = (np.abs(middles[:, None] - middles) <= NEXT_ROW * higher) & (higher <= SAME_HEIGHT * lower)
    for anchor in ANCHORS:
        edges = lefts + anchor * (rights - lefts)
        count, labels = connected_components(are_near & (np.abs(edges[:, None] - edges) <= ALIGNED), directed=False)
        for is_member in labels == np.arange(count)[:, None]:
            yield _Stack(boxes[is_member], texts[is_member], frames[is_member], anchor)


def _widened(rectangle: np.ndarray, wanted: np.ndarray, room: float) -> np.ndarray:
    """Return it as near to a wider one as this share of the picture allows."""
    needed = share_of([wanted]) - share_of([rectangle])
    return wanted if needed <= max(room, 0) else rectangle + (wanted - rectangle) * max(room, 0) / needed


def _around_crosshair(left: float, top: float, right: float, bottom: float) -> Blanks:
    hole_left, hole_top, hole_right, hole_bottom = CROSSHAIR
    if left >= hole_right or right <= hole_left or top >= hole_bottom or bottom <= hole_top:
        return ((left, top, right, bottom),)
    parts = (
        (left, top, hole_left, bottom),
        (hole_right, top, right, bottom),
        (left, top, right, hole_top),
        (left, hole_bottom, right, bottom),
    )
    return tuple(part for part in parts if part[0] < part[2] and part[1] < part[3])
