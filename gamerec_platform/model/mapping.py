"""A `[layouts.NAME]` table that describes a recorder's files. docs/mappings.md explains every key."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from gamerec_platform.model.toml import Section

_DIRECTIONS = {"R": (1, 0, 0), "L": (-1, 0, 0), "F": (0, 1, 0), "B": (0, -1, 0), "U": (0, 0, 1), "D": (0, 0, -1)}
_NAMED_AXES = {"lh_z_up": "RBU", "lh_y_up": "RUF", "opencv": "RDF", "opengl": "RUB"}
PLACEHOLDERS = {"{name}": r"(?P<name>[^/]+?)", "{n}": r"(?P<n>\d{1,18})", "{part}": r"(?P<n>\d{1,18})"}
PLACEHOLDERS |= {"{time}": r"(?P<n>\d{1,19}(?:\.\d{1,9})?)", "*": r"[^/]*", "?": r"[^/]"}
PLACEHOLDERS["{date}"] = r"(?P<n>(?:19|20)\d\d(?:[^\d/]{0,4}\d\d){5}(?:[^\d/]?\d{1,9})?)"
ROW = "row"  # the one field of a row that is a bare list of numbers
EventType = Literal[
    "key_down", "key_up", "key", "button_down", "button_up", "button", "pad_down", "pad_up", "pad", "pad_axis",
    "mouse_move", "scroll", "focus_lost", "focus_gained", "focus", "ignore",
]  # fmt: skip


def directions(axes: str) -> np.ndarray:
    """The matrix whose columns say where x, y and z point, as right, forward and up."""
    return np.array([_DIRECTIONS[letter] for letter in _NAMED_AXES.get(axes, axes)], float).T


def _axes(given: str) -> str:
    axes = _NAMED_AXES.get(given.lower(), given.upper())
    if not re.fullmatch("[RLFBUD]{3}", axes) or not np.linalg.det(directions(axes)):
        raise ValueError(f"{given!r} does not say where x, y and z point, with one each of R or L, F or B, and U or D")
    return axes


def _pattern(given: str) -> str:
    path, holes = PurePosixPath(given.replace("\\", "/")), re.findall(r"\{[^{}]*\}", given)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"{given!r} must lead from the session's folder to a file inside it")
    if unknown := [hole for hole in holes if hole not in PLACEHOLDERS]:
        raise ValueError(f"{unknown[0]} is none of {', '.join(PLACEHOLDERS)}; for a brace in a name, write ?")
    if len(holes) - holes.count("{name}") > 1 or any(part.count("{name}") + part.count("*") > 2 for part in path.parts):
        raise ValueError(f"{given!r} may hold one number, and in each of its parts two of {{name}} and *")
    return str(path)


class Reference(NamedTuple):
    """A field as a mapping names it: `-pos[1]`, `row[1:4]` or `ws == 2`."""

    name: str
    sign: int
    items: slice | None
    equals: str | None

    @classmethod
    def of(cls, text: str) -> "Reference":
        parts = re.fullmatch(r"(-?)([^=]+?)(?:\[(\d{1,4})(?::(\d{1,4}))?\])?(?:\s*==\s*(\S.*))?", text.strip())
        if not parts:
            raise ValueError(f"{text!r} is not a field, such as dx, -pitch, pos[1], row[1:4] or ws == 2")
        sign, name, first, end, equals = parts.groups()
        items = slice(int(first), int(end or int(first) + 1)) if first else None
        return cls(name, -1 if sign else 1, items, equals)


def _as_tuple(given: Any) -> Any:
    return (given,) if isinstance(given, str | dict | int | float) else given


Axes = Annotated[str, AfterValidator(_axes)]
Pattern = Annotated[str, AfterValidator(_pattern), Field(max_length=300)]
Column = Annotated[str, AfterValidator(lambda text: Reference.of(text) and text)]
Columns = Annotated[tuple[Column, ...], BeforeValidator(_as_tuple)]


class Lookup(Section):
    """A value that each session has in a small file of its own."""

    file: Pattern
    field: Column


class Files(Section):
    path: Pattern
    format: str | None = None
    optional: bool = False


class Log(Files):
    rows: str | None = None
    frame: Column | Lookup | None = None
    first_frame: int | None = None
    image: Column | None = None
    time: Column | None = None
    ticks_per_s: PositiveFloat | Lookup = 1
    start: float | Literal["first"] | Lookup | None = None

    @model_validator(mode="after")
    def _one_way_to_place(self) -> Self:
        if self.frame and (self.time or self.image):
            raise ValueError("rows are placed by `frame`, by `image` or by `time`, so give one of them")
        return self


class Overlay(Section):
    """A rectangle that differs from session to session, and the size of the image that its pixels are counted in."""

    box: Lookup
    width: PositiveFloat | Lookup
    height: PositiveFloat | Lookup


class Picture(Files):
    fps: Annotated[float, Field(ge=0.001, le=1000)] | Lookup | None = None
    ticks_per_s: PositiveFloat = 1
    times: Log | None = None
    blank: Overlay | None = None

    @model_validator(mode="after")
    def _has_a_rate(self) -> Self:
        if "{n}" in self.path and not self.fps:
            raise ValueError("numbered images need `fps`")
        if self.times and not self.times.time:
            raise ValueError("`times` needs `time`")
        return self


class DepthValues(Section):
    """How the numbers in a depth file become distances along the optical axis."""

    curve: Literal["linear", "inverse", "log", "rational"] = "linear"
    scale: float = 1
    offset: float = 0
    planes: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_as_tuple), Field(max_length=2)] = ()  # of a z-buffer
    none: Annotated[tuple[float, ...], BeforeValidator(_as_tuple)] = ()
    valid: tuple[float, float] | None = None
    channel: str | None = None
    packing: Literal["integer", "float"] = "integer"
    format: str | None = None

    def metres(self, values: np.ndarray) -> np.ndarray:
        """NaN where there is no depth."""
        line = values * np.float64(self.scale) + self.offset
        with np.errstate(all="ignore"):
            curves = {"linear": lambda: line, "inverse": lambda: 1 / line, "log": lambda: np.exp(line)}
            found = (curves.get(self.curve) or (lambda: values / line))()
            if self.planes:
                near, far, *_ = *self.planes, np.inf
                found = np.where((found >= 0) & (found < 1), 1 / ((1 - found) / near + found / far), np.nan)
        if self.valid:
            found = np.where((values >= self.valid[0]) & (values <= self.valid[1]), found, np.nan)
        return np.where((found > 0) & np.isfinite(found) & ~np.isin(values, self.none), found, np.nan)


class Depth(Files, DepthValues):
    first_frame: int | None = None
    metric: bool = True
    far: PositiveFloat = 1000


class Pose(Log):
    matrix: Columns = ()
    quaternion: Columns = ()
    euler: Columns = ()
    position: Columns = ()
    order: str | None = None
    radians: bool = False
    direction: Literal["camera_to_world", "world_to_camera"] = "camera_to_world"
    camera: Axes
    world: Axes
    units_per_metre: PositiveFloat | Lookup | None = None

    @model_validator(mode="after")
    def _one_rotation(self) -> Self:
        if sum(map(bool, (self.matrix, self.quaternion, self.euler))) != 1:
            raise ValueError("give one of `matrix`, `quaternion` and `euler`")
        if self.matrix and self.order not in (None, "rows", "columns"):
            raise ValueError('the `order` of a matrix is "rows" or "columns"')
        if self.quaternion and self.order not in ("wxyz", "xyzw"):
            raise ValueError('the `order` of a quaternion is "wxyz" or "xyzw"')
        if self.euler and not re.fullmatch(r"(?!.*(.)\1)([XYZ]{1,3}|[xyz]{1,3})", self.order or ""):
            raise ValueError('the `order` of Euler angles names the axis of each, such as "ZYX"')
        if not self.matrix and np.linalg.det(directions(self.camera) @ directions(self.world)) < 0:
            raise ValueError(
                f"one of camera = {self.camera!r} and world = {self.world!r} is left-handed, and one is not"
            )
        return self


LensValue = float | Column | Lookup | None


class Lens(Log):
    path: Literal[""] | Pattern = ""  # only where it is logged frame by frame
    fx: LensValue = None
    fy: LensValue = None
    cx: LensValue = None
    cy: LensValue = None
    fov_x: LensValue = None
    fov_y: LensValue = None
    radians: bool = False
    width: PositiveFloat | Lookup | None = None
    height: PositiveFloat | Lookup | None = None

    @model_validator(mode="after")
    def _has_a_focal_length(self) -> Self:
        if not (self.fx or self.fy or self.fov_x or self.fov_y):
            raise ValueError("give `fx`, `fy`, `fov_x` or `fov_y`")
        if not self.path and any(isinstance(value, str) for value in self.values.values()):
            raise ValueError("a field's name needs the `path` of its log; for one value, give { file, field }")
        return self

    @property
    def values(self) -> dict[str, LensValue]:
        names = ("fx", "fy", "cx", "cy", "fov_x", "fov_y")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


class Input(Log):
    # Where a row is a state
    keys: Column | None = None
    buttons: Column | None = None
    pad_buttons: Column | None = None
    held: dict[str, Column] = {}
    # Where a row is an event
    type: Column | None = None
    types: dict[str, EventType] = {}
    key: Columns = ()
    value: Column | None = None
    # Either
    mouse: Columns = ()
    scroll: Column | None = None
    left_stick: Columns = ()
    right_stick: Columns = ()
    triggers: Columns = ()
    stick_range: PositiveFloat = 1
    trigger_range: PositiveFloat = 1
    names: dict[str, str] = {}
    virtual_keys: bool = False

    @model_validator(mode="after")
    def _reads_something(self) -> Self:
        axes = (self.mouse, self.scroll, self.left_stick, self.right_stick, self.triggers)
        if not any((self.keys, self.buttons, self.pad_buttons, self.held, self.key, *axes)):
            raise ValueError("it names no field of a key, the mouse or a gamepad")
        if (self.key or self.type) and not (self.frame or self.image or self.time):
            raise ValueError("events need `frame`, `image` or `time`")
        if self.key and not (self.type or self.value):
            raise ValueError("`key` needs `type` or `value`, to tell a press from a release")
        return self


class Mapping(Section):
    id: str | Lookup | None = None
    title: str | Lookup | None = None
    play: str | Lookup | None = None
    picture: Picture
    depth: Depth | None = None
    pose: Pose | None = None
    intrinsics: Lens | None = None
    input: Annotated[tuple[Input, ...], BeforeValidator(_as_tuple)] = ()

    @model_validator(mode="after")
    def _is_named_by_its_picture(self) -> Self:
        patterns = [*(each.path for each in self.sections.values()), *(each.file for each in self.lookups.values())]
        if "{name}" not in self.picture.path and any("{name}" in pattern for pattern in patterns):
            raise ValueError("{name} is the session's name in picture.path, so that needs it too")
        has_images = re.search(r"\{(n|time|date)\}", self.picture.path)
        if not has_images and any(isinstance(each, Log) and each.image for each in self.sections.values()):
            raise ValueError("a log's `image` names a file of picture.path, so that must be a run of images")
        return self

    @property
    def sections(self) -> dict[str, Files]:
        """Those that name files, by their key."""
        inputs = {"input" if len(self.input) == 1 else f"input.{n}": each for n, each in enumerate(self.input)}
        named = {"picture": self.picture, "picture.times": self.picture.times, "depth": self.depth, "pose": self.pose}
        every = {**named, "intrinsics": self.intrinsics, **inputs}
        return {key: section for key, section in every.items() if section and section.path}

    @property
    def lookups(self) -> dict[str, Lookup]:
        holders: dict[str, Any] = {f"{key}.": section for key, section in self.sections.items()}
        holders |= {"": self, "intrinsics.": self.intrinsics or (), "picture.blank.": self.picture.blank or ()}
        return {at + key: value for at, holder in holders.items() for key, value in holder if isinstance(value, Lookup)}
