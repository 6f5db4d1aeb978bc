"""What a person or a model has said about a span of a session. docs/labels.md has the rules."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, NamedTuple, Self

from gamerec_platform.model.recording import Frozen

PERSON, BY_RULE = "person", "rule"  # Any other source of a label or a caption is a model.
Kind = Literal["exclude", "accept", "tag", "caption"]
Span = tuple[int, int]


class Statement(Frozen):
    session_id: str
    kind: Kind
    start_frame: int = 0
    end_frame: int | None = None  # None reaches to the session's end.
    value: str = ""  # The text of a tag or a caption.
    note: str = ""
    author: str | None = None  # None is the name under which the user is logged in.
    source: str = PERSON  # Or a model's name.


class Label(Statement):
    """A statement as it is stored."""

    label_id: str
    end_frame: int
    reaches_end: bool  # It then also covers what a longer revision adds.
    created_at: datetime
    content: str  # A fingerprint of the session's files when it was made.

    def span_in(self, frames: int) -> Span:
        return min(self.start_frame, frames), frames if self.reaches_end else min(self.end_frame, frames)


class Decisions(NamedTuple):
    """The spans of a session that its labels keep in, and those that they let leave without proof."""

    excluded: tuple[Span, ...] = ()
    accepted: tuple[Span, ...] = ()

    @classmethod
    def of(cls, labels: Iterable[Label], content: str, frames: int) -> Self:
        """A new revision voids an acceptance. It lifts no exclusion, since only deleting that may."""
        held = [label for label in labels if label.kind == "exclude" or label.content == content]
        return cls(
            excluded=tuple(label.span_in(frames) for label in held if label.kind == "exclude"),
            accepted=tuple(label.span_in(frames) for label in held if label.kind == "accept"),
        )
