"""What a user chooses about an export, on the command line or in Dagster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, Self

from cyclopts import Parameter, Token

from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.recording import AUDIO, NORMALS, POSTHUD
from gamerec_platform.store.outputs import fingerprint

VERSION = 4
Format = Literal["webdataset", "lerobot"]
SPLITS = ("train", "validation", "test")
PAD, CROP, STRETCH = "pad", "crop", "stretch"
UNBOUND_KEYS = "unbound-keys"
EVENTS, STATE = "events", "state"
STREAMS = AUDIO, NORMALS, POSTHUD, EVENTS, STATE
HEARD = "has_audio"  # This column is false in the rows for which the sound has a gap.
AS_PLAYED = "as-played"
# What --with and --without can name. The gate says which of these an export leaves out by default.
OMISSIONS = (*map(str, (Bar.TYPING, Bar.MENU, Bar.BLACK, Bar.DUPLICATES, Bar.IDLE)), UNBOUND_KEYS)
SAME_RATE = 0.99  # 29.97 fps counts as 30
MAX_FPS, MAX_CLIP_S = 1000, 600
MIN_SIDE, MAX_SIDE = 16, 8192
MOST_LINK_DAYS = 7  # This is S3's own limit.


USUAL_CLIP_S, USUAL_FPS = 4.0, 30


def _numbers(kind: type, separator: str, metavar: str) -> Parameter:
    """Return how the command line takes several numbers as one word."""

    def convert(_: object, tokens: Sequence[Token]) -> tuple[float, ...]:
        try:
            return tuple(map(kind, tokens[-1].value.lower().split(separator)))
        except ValueError:
            raise UsageError(f"{tokens[-1].keyword} takes {metavar}, and not {tokens[-1].value!r}") from None

    return Parameter(converter=convert, n_tokens=1, consume_multiple=False, metavar=metavar, show_default=False)


@dataclass(frozen=True, kw_only=True)
class ClipOptions:
    __pydantic_config__ = {"use_attribute_docstrings": True}

    selection: str | None = None
    """Take only this selection's clips, with their captions."""
    clip_seconds: float | None = None
    """The length of a clip. By default it is 4 s, or a fifth of a selection's clips."""
    fps: int | None = None
    """Slower sessions are left out. By default it is 30, or the rate of a selection's slowest session."""
    size: Annotated[tuple[int, ...] | None, _numbers(int, "x", "WxH")] = None
    """Width and height. By default it is the commonest size among the sessions."""
    fit: Literal["pad", "crop", "stretch"] = "pad"
    """What becomes of a picture of another shape."""
    depth: bool = False
    """Add lossless depth codes, with their constants."""
    including: Annotated[tuple[str, ...], Parameter(name="--with", show_default=False)] = ()
    """Take these too: typing, menu, black, duplicates."""
    without: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """Leave these out too: idle, unbound-keys."""
    include_unverified: bool = False
    """Take frames without proof too, if they have no fault."""
    input_timing: Literal["aligned", "as-played"] = "aligned"
    """By default the input is shifted by its measured lag, so that a row leads to the next picture."""
    hold_out: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """These titles are the whole test split."""
    split: Annotated[tuple[float, ...], _numbers(float, "/", "TRAIN/VAL/TEST")] = (80.0, 10.0, 10.0)
    """The shares of each title's sessions for train, validation and test. By default they are 80, 10 and 10."""
    seed: int = 0
    """Another seed deals the splits anew."""
    anonymize: bool = False
    """Call the titles "Game 1", "Game 2" and so on."""

    def __post_init__(self) -> None:
        if self.fps is not None and not 1 <= self.fps <= MAX_FPS:
            raise UsageError(f"--fps must be from 1 to {MAX_FPS}")
        if self.clip_seconds is not None and not 0.5 / (self.fps or USUAL_FPS) < self.clip_seconds <= MAX_CLIP_S:
            raise UsageError(f"--clip-seconds must be from one frame to {MAX_CLIP_S} s")
        if self.size is not None and (len(self.size) != 2 or not all(map(_is_encodable, self.size))):
            raise UsageError(f"--size must be two even numbers from {MIN_SIDE} to {MAX_SIDE}, such as 640x360")
        if not {*self.including, *self.without} <= set(OMISSIONS):
            raise UsageError(f"--with and --without take {', '.join(OMISSIONS)}")
        if both := set(self.including) & set(self.without):
            raise UsageError(f"--with and --without both name {min(both)}")
        if len(self.split) != len(SPLITS) or min(self.split) < 0 or not 0 < sum(self.split) < math.inf:
            raise UsageError("--split must be the shares of train, validation and test, such as 80/10/10")
        if self.hold_out and not self.split[0] + self.split[1]:
            raise UsageError("--split must leave a share for train or validation beside --hold-out")
        for name in ("including", "without", "hold_out"):
            object.__setattr__(self, name, tuple(sorted(set(map(str, getattr(self, name))))))


@dataclass(frozen=True, kw_only=True)
class StoringOptions(ClipOptions):
    format: Format = "webdataset"
    """How the clips are stored."""
    whole_stretches: bool = False
    """Store each usable stretch once, so that ClipDataset can cut windows of any length from it."""
    streams: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """Add these too: audio, normals, posthud, events, state."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not set(self.streams) <= set(STREAMS):
            raise UsageError(f"--streams takes {', '.join(STREAMS)}")
        if self.streams and self.format != "webdataset":
            raise UsageError("--streams needs --format webdataset")
        if STATE in self.streams and self.anonymize:
            raise UsageError("--anonymize cannot vouch for a game's own state; leave it out of --streams")
        object.__setattr__(self, "streams", tuple(sorted(set(self.streams))))


@dataclass(frozen=True, kw_only=True)
class ExportRequest(StoringOptions):
    out: str | None = None
    """A folder or an s3:// prefix that is new, empty or this export's. By default it is HOME/exports/RELEASE/FORMAT."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out is not None and not self.is_for_s3 and (not self.out or "://" in self.out):
            raise UsageError("--out: an export is written to a local folder or an s3:// prefix")

    @property
    def is_for_s3(self) -> bool:
        return (self.out or "").startswith("s3://")


@dataclass(frozen=True, kw_only=True)
class PublishRequest(ClipOptions):
    out: str | None = None
    """A folder or an s3:// prefix that is new, empty, or a publication to replace. By default it lies in the home."""
    sign: str | None = None
    """The file of an Ed25519 private key, in PEM."""
    links: float | None = None
    """Add presigned links that last so many days, for `gamerec fetch`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        is_s3 = (self.out or "").startswith("s3://")
        if self.out is not None and not is_s3 and (not self.out or "://" in self.out):
            raise UsageError("--out: a publication is written to a local folder or an s3:// prefix")
        if self.links is not None and not (is_s3 and 0 < self.links <= MOST_LINK_DAYS):
            raise UsageError(f"--links needs an s3:// prefix for --out, and lasts at most {MOST_LINK_DAYS} days")
        if self.sign == "":
            raise UsageError("--sign needs the file of a key")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(StoringOptions):
    """A request with nothing left open, as an export's manifest keeps it."""

    clip_seconds: float = USUAL_CLIP_S
    fps: int = USUAL_FPS

    @classmethod
    def of(cls, request: ClipOptions, **defaults: Any) -> Self:
        given = {field.name: getattr(request, field.name, None) for field in fields(cls)}
        return cls(**defaults | {name: value for name, value in given.items() if value is not None})

    @property
    def split_scheme(self) -> str:
        """A session keeps its split for as long as this is the same."""
        shares = "/".join(f"{100 * share / sum(self.split):.6g}" for share in self.split)
        held_out = f", holding out {fingerprint(self.hold_out)}" if self.hold_out else ""
        return f"{shares}, seed {self.seed}{held_out}"

    @property
    def clip_rows(self) -> int:
        return round(self.clip_seconds * self.fps)


def _is_encodable(side: int) -> bool:
    return MIN_SIDE <= side <= MAX_SIDE and side % 2 == 0
