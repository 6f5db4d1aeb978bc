"""What the store remembers besides outputs. These are stored as JSON, so a change here is a change of format."""

import hashlib
import math
import re
from itertools import compress
from typing import Literal, Self

from pydantic import ConfigDict, model_validator

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import Finding
from gamerec_platform.model.labels import Label
from gamerec_platform.model.recording import Frozen, RecordingInfo
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.settings import DEFAULT_RELEASE, SessionSettings, Settings
from gamerec_platform.store.location import safe_name


class SessionRecord(Frozen):
    """All that a worker needs in order to take one session through its steps."""

    recording: RecordingInfo
    settings: SessionSettings
    model: str  # names the embedding model's weights
    restrictions: Restrictions = Restrictions()
    quick: bool = False
    repair: bool = False
    salvage: bool = False
    scan_version: int = 2  # The scan's version when a full run last named its source.
    reader_version: int = 1  # of the layouts, when they described the recording

    @property
    def session_id(self) -> str:
        return self.recording.session_id

    @property
    def key(self) -> str:
        """Its partition key, and the name of its folders."""
        return safe_name(self.session_id)

    @property
    def trainable(self) -> bool:
        return self.recording.trainable and self.restrictions.allows("trainable")

    def having(self, **fields: object) -> Self:
        """Return the record with these fields. Where it has them already, that is this very object."""
        changed = {name: value for name, value in fields.items() if getattr(self, name) != value}
        return self.model_copy(update=changed) if changed else self


class Made(Frozen):
    path: str
    key: str  # of what it was made from
    stamp: str  # of that, and of the versions of the code


class Ledger(Frozen):
    """A session's outputs when it was last finished. They stay in use until newer ones are made."""

    files: str  # a fingerprint of the source's listing
    made: dict[str, Made]
    last_audit: str = ""  # The path of the audit that Dagster last heard of, even if its run got no further.


class Revision(Frozen):
    source: str
    title: str
    content: str  # a fingerprint of its files' hashes
    verdict: str
    duration_s: float | None
    kept_s: float
    findings: tuple[Finding, ...]


class History(Frozen):
    """A session as it was each time that its files were found changed or elsewhere."""

    session_id: str
    earlier: tuple[Revision, ...]


class Failure(Frozen):
    """The last step of a session that did not finish. It is no verdict: the next run tries again."""

    session_id: str
    step: str
    message: str


class Removal(Frozen):
    """It keeps a session from being added again after a takedown. Even its name does not hold the id."""

    restrictions: Restrictions = Restrictions()  # They hold again if the session is taken in again.

    @staticmethod
    def name_of(session_id: str) -> str:
        return hashlib.sha256(session_id.encode("utf-8", "surrogatepass")).hexdigest()


class Written(Frozen):
    """Which sessions a card, an export or a publication holds, so that a takedown can find it."""

    kind: Literal["card", "export", "publication"]
    release: str
    folder: str  # Relative to the home if gamerec chose the place, and else a full path or an s3:// prefix.
    sessions: tuple[str, ...]
    basis: str | None = None  # A fingerprint of what a card was made from. An earlier gamerec kept none.


class Splits(Frozen):
    """The splits in which a session has been exported."""

    session_id: str
    by_scheme: dict[str, str]  # A scheme is a seed with the shares of the three splits.


class Labels(Frozen):
    """A session's labels, with the oldest first."""

    session_id: str
    labels: tuple[Label, ...]


class PinnedSession(Frozen):
    record: SessionRecord
    outputs: dict[str, str]  # by step
    depth_is_metric: bool | None  # it depends on sessions outside the release, which may change
    labels: tuple[Label, ...] = ()


class Pins(Frozen):
    sessions: tuple[PinnedSession, ...]
    settings: Settings
    outputs: dict[str, str]  # of the steps across sessions
    template: str | None = None  # the text of the user's card template


class Release(Frozen):
    name: str
    members: tuple[str, ...] = ()  # every session that was put in it; the kept ones are the release
    is_cut: bool = False  # made from the catalog, not filled by runs
    cut_from: str | None = None
    filter: str | None = None
    max_hours_a_title: float | None = None
    pins: Pins | None = None  # set once it is frozen
    since: dict[str, int] = {}  # the length of a member's history when it was last put in, where it had one

    @property
    def key(self) -> str:
        return safe_name(self.name)


class Rule(Frozen):
    model_config = ConfigDict(use_attribute_docstrings=True)

    release: str = DEFAULT_RELEASE
    """The release to pick from. A stored selection keeps its own."""
    budget: str | None = None
    """A share or a length, such as 30% or 10h. By default it is all that can be picked."""
    where: str | None = None
    """A condition on the clips table."""
    like: str | None = None
    """Lean toward clips that look like this text."""
    balance: tuple[str, ...] = ()
    """Give equal hours to each value of these columns, such as title."""
    include: tuple[Literal["menus", "idle", "padding", "duplicates", "unverified", "short"], ...] = ()
    """Take such clips too."""
    listed: tuple[str, ...] | None = None
    """Take these clips, by id and in this order."""

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if self.budget and not 0 < self.amount[0] <= (1 if self.amount[1] else math.inf):
            raise UsageError(
                f"--budget is a share or a length, such as 30%, 10h, 45min or 90s, and not {self.budget!r}"
            )
        if self.like and self.listed:
            raise UsageError("--from gives the order of the clips, so --like has nothing to decide")
        return self

    @property
    def amount(self) -> tuple[float, bool]:
        """Return the budget, and whether it is a share and not seconds."""
        units = {"%": 0.01, "h": 3600, "min": 60, "m": 60, "s": 1}
        found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?(%|h|min|m|s)", (self.budget or "").strip().lower())
        return (float(found[1]) * units[found[2]], found[2] == "%") if found else (0, False)


class PickedClips(Frozen):
    """Columns, in the order of picking."""

    clip_id: list[str]
    session_id: list[str]
    title: list[str]
    start_frame: list[int]
    end_frame: list[int]
    duration_s: list[float]
    caption: list[str]

    def without(self, session_id: str) -> Self:
        kept = [name != session_id for name in self.session_id]
        return type(self)(**{name: list(compress(values, kept)) for name, values in self})


class Selection(Frozen):
    name: str
    rule: Rule
    clips: PickedClips
    left_out: dict[str, tuple[int, float]]  # clips and seconds, by reason
    vendi: float | None
    random_vendi: float | None
    footage: dict[str, str] = {}  # by session, a fingerprint of the pictures whose frames it counts
    is_frozen: bool = False
    examples: dict[str, PickedClips] = {}  # Some of the clips that were left out, by reason.
    unclipped: dict[str, float] = {}  # The seconds of each kept session that is not trainable, and so has no clips.

    @property
    def hours(self) -> float:
        return math.fsum(self.clips.duration_s) / 3600

    def without(self, session_id: str) -> Self:
        """A list of ids loses the session's too, and a condition that names it is the user's own text."""
        clips = self.clips.without(session_id)
        listed = self.rule.listed and tuple(each for each in self.rule.listed if each.rpartition("@")[0] != session_id)
        footage = {name: value for name, value in self.footage.items() if name != session_id}
        scores = {} if clips == self.clips else {"vendi": None, "random_vendi": None}
        rule = self.rule.model_copy(update={"listed": listed})
        others = {
            "examples": {reason: own.without(session_id) for reason, own in self.examples.items()},
            "unclipped": {name: value for name, value in self.unclipped.items() if name != session_id},
        }
        return self.model_copy(update={"clips": clips, "rule": rule, "footage": footage} | others | scores)
