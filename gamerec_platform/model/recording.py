"""The one model of a recording that every layout is read into. No later stage knows a layout's name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from gamerec_platform.model.findings import Finding
from gamerec_platform.model.mapping import DepthValues
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.schemas import PAD_AXES, PAD_PRESSES

Stream = Literal[
    "video", "depth", "audio", "normals", "rendition", "input", "pose", "events", "state", "telemetry", "manifest",
    "other",
]  # fmt: skip
Device = Literal["keys", "buttons", "motion", "scroll", "pad"]
DEVICES: tuple[Device, ...] = ("keys", "buttons", "motion", "scroll", "pad")
PAD_TYPES = ("pad_down", "pad_up", "pad_axis")  # an axis is named in `key`, and its new value is `dx`
MAPPED_DEPTH = 0  # the transform of depth that a mapping describes
MEDIA_STREAMS: tuple[Stream, ...] = ("video", "depth", "audio", "normals", "rendition")
AUDIO, NORMALS, POSTHUD, MOSAIC = "audio", "normals", "posthud", "mosaic"  # These decide no verdict.


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class SourceFile(Frozen):
    path: str  # below the recording's root
    stream: Stream
    size_bytes: int | None = None  # None for a file that is declared and absent
    version: str | None = None
    is_shared: bool = False  # other sessions of the delivery are in it too
    declared_bytes: int | None = None
    declared_sha256: str | None = None
    declared_frames: int | None = None  # pictures; for audio, stereo samples
    declared_slack_s: float = 0  # how far off that count may be, where it is not the file's own
    time_s: float | None = None  # of an image that is named by when it was taken, or whose run skips numbers
    is_stand_in: bool = False  # a depth map that is shown again, in the place of a lost one

    @property
    def is_present(self) -> bool:
        return self.size_bytes is not None

    @property
    def is_media(self) -> bool:
        return self.stream in MEDIA_STREAMS


class DepthEncoding(Frozen):
    """How codes become distances: d = ((1 + k)^(code / top_code) − 1) / k, and metres = d × far_m."""

    transform: int
    k: float
    top_code: int
    max_valid_code: int
    far_m: float
    near_plane_cm: float | None
    has_scale: bool

    def metres(self, codes: np.ndarray) -> np.ndarray:
        return np.expm1(np.log1p(self.k) * codes / self.top_code) / self.k * self.far_m

    def exact_codes(self, metres: np.ndarray) -> np.ndarray:
        return np.log1p(metres * (self.k / self.far_m)) * (self.top_code / float(np.log1p(self.k)))

    def codes(self, metres: np.ndarray) -> np.ndarray:
        """NaN, and what lies beyond the curve's end, get the code of the sky."""
        codes, sky = np.rint(self.exact_codes(metres)), (1 << max(self.top_code.bit_length(), 10)) - 1
        return np.where(codes <= self.max_valid_code, codes, sky).astype(np.uint16)

    def in_16_bits(self) -> Self:
        return self.model_copy(update={"top_code": 65535, "max_valid_code": 65534})


class Intrinsics(Frozen):
    """In pixels of an image of this size, or of the picture where no size is given."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int | None = None
    height: int | None = None


class RecordingInfo(Frozen):
    """What a session's manifests declare, and which files it has. Finding this out opens no video and no whole log."""

    session_id: str
    layout: str
    root: str
    anchor: str = ""  # which recording it is, where one root holds several
    title: str | None = None
    files: tuple[SourceFile, ...] = ()
    fps: float | None = None
    has_constant_rate: bool = True
    depth: DepthEncoding | None = None
    depth_values: DepthValues | None = None  # where the files hold other numbers than the codes of `depth`
    picture_format: str | None = None  # another package's reader
    media_version: int = 1  # A reader raises it where the same files are now decoded otherwise, to ask for a new scan.
    blanks: tuple[tuple[float, float, float, float], ...] = ()  # overlays that must not leave, in shares of the picture
    intrinsics: Intrinsics | None = None
    bindings: dict[str, tuple[str, ...]] = {}
    engine: str | None = None
    recorded_at: datetime | None = None
    trainable: bool = True
    supplier_session_id: str | None = None
    batch: str | None = None
    claimed_sync_status: str | None = None
    production_certified: bool | None = None
    run_stop_reason: str | None = None
    metadata: dict[str, Any] = {}  # the source's own, as it came
    hints: dict[str, Any] = {}  # what the layout needs in order to read the logs
    findings: tuple[Finding, ...] = ()

    @property
    def source(self) -> str:
        return f"{self.root}/{self.anchor}" if self.anchor else self.root

    @property
    def size_bytes(self) -> int:
        return sum(file.size_bytes or 0 for file in self.files if not file.is_shared)

    def present(self, *streams: Stream) -> list[SourceFile]:
        return [file for file in self.files if file.stream in streams and file.is_present]

    @property
    def renditions(self) -> dict[str, SourceFile]:
        """Return the other pictures on the picture's clock, by the name of their stream."""
        stems = {PurePosixPath(file.path).stem.lower(): file for file in self.present("normals", "rendition")}
        return {name: file for name in (NORMALS, POSTHUD, MOSAIC) for stem, file in stems.items() if name in stem}


@dataclass(frozen=True)
class PictureForm:
    pixel_aspect: float = 1.0  # This is a pixel's width over its height, in the upright picture.
    is_interlaced: bool = False


@dataclass(frozen=True)
class Clock:
    """When each frame starts, and when the last one ends."""

    edges_s: np.ndarray  # from frame 0, one longer than the video
    fps: float
    first_pts_s: float = 0.0  # frame 0's timestamp in its file
    file_frames: Mapping[str, int] = field(default_factory=dict)  # how many frames each video file gave
    picture_size: tuple[int, int] = (0, 0)
    picture_form: PictureForm | None = None  # Only a scan that decodes every frame notes it.

    @property
    def frames(self) -> int:
        return len(self.edges_s) - 1

    def frame_at(self, times_s: np.ndarray) -> np.ndarray:
        """−1 before the video and `frames` after it."""
        # Clocks tick in microseconds at best, so a time that was rounded to just below an edge belongs on it.
        return np.searchsorted(self.edges_s, times_s + 1e-6, side="right") - 1

    def time_of(self, frames: np.ndarray) -> np.ndarray:
        inside = np.clip(frames, 0, self.frames)
        return self.edges_s[inside] + (frames - inside) / self.fps


@dataclass(frozen=True)
class InputLog:
    events: PackedTable  # frame (may lie outside the video), t_s, type, key, dx, dy, repeat; in order of time
    known: Mapping[Device, np.ndarray] = field(default_factory=dict)  # the frames that it covers, where not all
    actions: pa.Table | None = None  # frame, actions: the supplier's own
    pad_columns: tuple[str, ...] = (*PAD_AXES, *PAD_PRESSES)  # those that it can carry

    @property
    def has_pad(self) -> bool:
        return bool(self.events.is_in("type", PAD_TYPES).any())

    @property
    def is_known_anywhere(self) -> bool:
        devices = (device for device in DEVICES if device != "pad" or self.has_pad)
        return any(device not in self.known or self.known[device].any() for device in devices)

    def unknown_in(self, frames: np.ndarray, devices: Iterable[Device] = DEVICES) -> Self:
        """`frames` has a flag for each frame of the video."""
        return replace(self, known={**self.known, **{each: self.known.get(each, True) & ~frames for each in devices}})


@dataclass(frozen=True)
class PoseLog:
    rows: pa.Table  # frame and the pose columns, in the contract's world; the last row of a frame wins
    is_metric: bool
    source_axes: str


@dataclass(frozen=True)
class Logs:
    """A recording's logs, in the contract's conventions."""

    input: InputLog | None = None
    pose: PoseLog | None = None
    telemetry: Mapping[str, pa.Table] = field(default_factory=dict)  # game_events, game_state, telemetry_<name>
    row_counts: Mapping[str, int] = field(default_factory=dict)  # the frames that each per-frame log accounts for
    duplicates: np.ndarray | None = None  # frames that the recorder itself marks as repeats
    pauses: np.ndarray | None = None  # frames that follow missing time
    intrinsics: Intrinsics | None = None
    focal_scales: np.ndarray | None = None  # each frame's focal length over that of `intrinsics`; NaN where unknown
    depth_is_relative: bool = False
    supplier_input: pa.Table | None = None  # frame, keys, mouse_dx, mouse_dy: a supplier's own binning, to compare
    # Keys that the supplier's `actions` leave out, each with its actions where the delivery shows them.
    lost_keys: Mapping[str, list[str] | None] = field(default_factory=dict)
