"""A release as clips for training. This holds only what a user chooses, since every command reads it."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

from gamerec_platform.model.bars import Bar
from gamerec_platform.model.errors import UsageError

VERSION = 3
FORMATS = ("webdataset", "lerobot")
SPLITS = ("train", "validation", "test")
PAD, CROP, STRETCH = FITS = ("pad", "crop", "stretch")
UNBOUND_KEYS = "unbound-keys"
# What --with and --without can name. The gate says which of these an export leaves out by default.
OMISSIONS = (*map(str, (Bar.TYPING, Bar.MENU, Bar.BLACK, Bar.DUPLICATES, Bar.IDLE)), UNBOUND_KEYS)
SAME_RATE = 0.99  # 29.97 fps counts as 30
MAX_FPS, MAX_CLIP_S = 1000, 600
MIN_SIDE, MAX_SIDE = 16, 8192


@dataclass(frozen=True)
class ExportOptions:
    format: str = FORMATS[0]
    clip_seconds: float = 4.0
    fps: int = 30
    size: tuple[int, ...] | None = None  # width and height; None for the commonest among the sessions
    fit: str = PAD
    depth: bool = False
    including: tuple[str, ...] = ()  # This is --with, which Python keeps for itself.
    without: tuple[str, ...] = ()
    include_unverified: bool = False
    split: tuple[float, ...] = (80.0, 10.0, 10.0)
    seed: int = 0
    anonymize: bool = False
    selection: str | None = None

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UsageError(f"--format is {self.format!r}; the formats are {', '.join(FORMATS)}")
        if not 1 <= self.fps <= MAX_FPS:
            raise UsageError(f"--fps must be from 1 to {MAX_FPS}")
        if not 0 < self.clip_seconds <= MAX_CLIP_S or not self.clip_rows:
            raise UsageError(f"--clip-seconds must be from one frame to {MAX_CLIP_S} s")
        if self.size is not None and (len(self.size) != 2 or not all(map(_is_encodable, self.size))):
            raise UsageError(f"--size must be two even numbers from {MIN_SIDE} to {MAX_SIDE}, such as 640x360")
        if self.fit not in FITS:
            raise UsageError(f"--fit takes {', '.join(FITS)}")
        if not {*self.including, *self.without} <= set(OMISSIONS):
            raise UsageError(f"--with and --without take {', '.join(OMISSIONS)}")
        if both := set(self.including) & set(self.without):
            raise UsageError(f"--with and --without both name {min(both)}")
        if len(self.split) != len(SPLITS) or min(self.split) < 0 or not 0 < sum(self.split) < math.inf:
            raise UsageError("--split must be the shares of train, validation and test, such as 80/10/10")
        for name in ("including", "without"):
            object.__setattr__(self, name, tuple(sorted(set(map(str, getattr(self, name))))))

    @classmethod
    def of(cls, flags: object, **defaults: Any) -> Self:
        """From the attributes of the same names that are set: a parsed command line, or a Dagster config."""
        given = {field.name: value for field in fields(cls) if (value := getattr(flags, field.name)) is not None}
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return cls(**defaults | given)

    @property
    def split_scheme(self) -> str:
        """A session keeps its split for as long as this is the same."""
        shares = "/".join(f"{100 * share / sum(self.split):.6g}" for share in self.split)
        return f"{shares}, seed {self.seed}"

    @property
    def clip_rows(self) -> int:
        return round(self.clip_seconds * self.fps)


def _is_encodable(side: int) -> bool:
    return MIN_SIDE <= side <= MAX_SIDE and side % 2 == 0
