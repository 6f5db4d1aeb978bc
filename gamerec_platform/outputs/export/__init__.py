"""A release as clips for training. This holds only what a user chooses, since every command reads it."""

import math
from dataclasses import dataclass, fields
from typing import Self

from gamerec_platform.model.errors import UsageError

# A release as clips for training. `sessions` chooses the sessions, and `write` exports them.
# Nothing is imported here, because every command reads `options` for its flags.
VERSION = 2


# What a user chooses about an export.
FORMATS = ("webdataset", "lerobot")
SPLITS = ("train", "validation", "test")
IDLE, BLACK, UNBOUND_KEYS, MENU, TYPING = OMISSIONS = ("idle", "black", "unbound-keys", "menu", "typing")
MAX_FPS, MAX_CLIP_S = 1000, 600
MIN_SIDE, MAX_SIDE = 16, 8192


@dataclass(frozen=True)
class ExportOptions:
    format: str = FORMATS[0]
    clip_seconds: float = 4.0
    fps: int = 30
    size: tuple[int, ...] | None = None  # width and height; None for the commonest among the sessions
    depth: bool = False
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
        if not set(self.without) <= set(OMISSIONS):
            raise UsageError(f"--without takes {', '.join(OMISSIONS)}")
        if len(self.split) != len(SPLITS) or min(self.split) < 0 or not 0 < sum(self.split) < math.inf:
            raise UsageError("--split must be the shares of train, validation and test, such as 80/10/10")
        object.__setattr__(self, "without", tuple(sorted(set(self.without))))

    @classmethod
    def of(cls, flags: object) -> Self:
        """From the attributes of the same names: a parsed command line, or a Dagster config."""
        given = {field.name: getattr(flags, field.name) for field in fields(cls)}
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return cls(**given)

    @property
    def clip_rows(self) -> int:
        return round(self.clip_seconds * self.fps)


def _is_encodable(side: int) -> bool:
    return MIN_SIDE <= side <= MAX_SIDE and side % 2 == 0
