"""Draw the audit benchmark's Freedoom sessions from a seed, and record them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gamerec_platform.model.columns import runs
from gamerec_platform.steps.audit.options import Options
from tests.benchmarks.audit_report import Planted
from tests.recorder import faults, troubles
from tests.recorder.capture import Capture, capture
from tests.recorder.engine_layout import engine
from tests.recorder.screen_layouts import clip, csv
from tests.recorder.takes import Bot

# The estimator's constants were chosen on the development levels, which include all of the reference corpus's.
DEVELOPMENT_LEVELS = (
    *(f"map{number:02}" for number in (*range(1, 11), 15, 21)),
    *(f"e1m{number}" for number in range(1, 8)),
    *("e2m2", "e3m1", "e4m2"),
)
HELD_OUT_LEVELS = tuple(
    level
    for level in (
        *(f"map{number}" for number in range(11, 30)),
        *(f"e{episode}m{number}" for episode in (2, 3, 4) for number in range(1, 8)),
    )
    if level not in DEVELOPMENT_LEVELS
)

SOUND = ("on_time", "lag_in_tolerance", "short_slip", "idle")
CAUSES = {"depth_mirrored": "depth_mirrored", "radians": "radians", "position_mirrored": "position_axes"}
OF_POSE = ("radians", "position_mirrored", "rotation_stuck", "position_stuck")
KINDS = (  # one round of the benchmark, half of it sound
    *["on_time"] * 11,
    *["lag_in_tolerance"] * 3,
    *("short_slip", "short_slip", "idle"),
    *["constant_lag", "slip"] * 2,
    *("far_lag", "drift", "drift", "frozen", "foreign", "partly_foreign", "picture_frozen", "broken_files"),
    *("depth_mirrored", *OF_POSE),
)
STREAMS = {"engine": ("depth", "pose", "input"), "csv": ("pose", "input"), "clip": ("input",)}
RATES = {20: 0.12, 24: 0.1, 30: 0.44, 60: 0.26, 120: 0.03, 144: 0.05}
SIZES = {"320X180": 0.6, "256X144": 0.15, "320X240": 0.12, "400X225": 0.08, "640X360": 0.05}
TROUBLES = (
    *("static_hud", "animated_hud", "dark", "compressed", "duplicates", "menu", "cutscene", "fidgety_cutscene"),
    *("inverted_mouse", "uneven_polling", "small_depth", "steady_hand", "no_turning"),
)
INTERLUDES = ("menu", "cutscene", "fidgety_cutscene")
SLIP_S, SHORT_SLIP_S, INTERLUDE_S, SEARCH_S, INPUT_EARLY_S = 5, 2, 6, 2, 0.15


@dataclass(frozen=True)
class Scenario:
    name: str
    seed: int
    level: str
    other_level: str  # where a foreign stream comes from
    layout: str
    fps: int
    frames: int
    size: str
    troubles: tuple[str, ...]
    kind: str
    stream: str  # the one that `kind` applies to
    lag: int
    start: int  # the stretch that `kind` applies to
    end: int

    def constant_lags(self) -> dict[str, int]:
        """The true lag of each stream that has a single one."""
        lags = dict.fromkeys(STREAMS[self.layout], 0)
        if self.kind in ("lag_in_tolerance", "constant_lag", "far_lag"):
            lags[self.stream] = self.lag
        elif self.kind in (*CAUSES, *OF_POSE, "picture_frozen", "broken_files"):
            return {}
        elif self.kind not in ("on_time", "idle"):
            del lags[self.stream]
        return lags


def draw(seed: int, levels: tuple[str, ...]) -> Scenario:
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    layout = str(rng.choice(list(STREAMS), p=[0.6, 0.2, 0.2]))
    if kind in ("depth_mirrored", "picture_frozen", "broken_files") or (kind in OF_POSE and layout == "clip"):
        layout = "engine"
    stream = str(rng.choice(STREAMS[layout], p=[0.6, 0.2, 0.2] if layout == "engine" else None))
    fps = int(rng.choice(list(RATES), p=list(RATES.values())))
    size = "256X144" if fps > 60 else str(rng.choice(list(SIZES), p=list(SIZES.values())))
    frames = round(fps * rng.uniform(18, 24 if fps < 60 else 20))
    chosen = [str(name) for name in rng.choice(TROUBLES, rng.integers(0, 4), replace=False)]
    if kind in OF_POSE:  # a camera that never turns has no rotation to get wrong
        chosen = [name for name in chosen if name != "no_turning"]
    level, other_level = (str(name) for name in rng.choice(levels, 2, replace=False))
    seconds = {"slip": SLIP_S, "short_slip": SHORT_SLIP_S, "frozen": SLIP_S + 1, "partly_foreign": 9}.get(kind)
    seconds = 7 if kind.endswith(("_stuck", "_frozen")) else seconds
    length = round(seconds * fps) if seconds else frames
    start = int(rng.choice([0, rng.integers(0, frames - length + 1), frames - length]))
    return Scenario(
        name=f"s{seed}",
        seed=seed,
        level=level,
        other_level=other_level,
        layout=layout,
        fps=fps,
        frames=frames,
        size=size,
        troubles=tuple(name for name in chosen if name not in INTERLUDES or name == min({*chosen} & {*INTERLUDES})),
        kind=kind,
        stream=stream,
        lag=_draw_lag(kind, stream, fps, rng),
        start=start,
        end=start + length,
    )


def _draw_lag(kind: str, stream: str, fps: int, rng: np.random.Generator) -> int:
    early = bool(rng.integers(2))
    limit = int(INPUT_EARLY_S * fps) if early and stream == "input" else 1
    if kind == "lag_in_tolerance":
        size = rng.choice([limit, rng.integers(1, limit + 1)])
    elif kind == "far_lag":
        size = round(fps * rng.uniform(SEARCH_S + 0.1, SEARCH_S + 3))
    elif kind == "drift":  # outside the tolerance for at least half of the session
        size = (limit + 1) * rng.integers(2, 5)
    else:  # half of them are one frame past the limit, the hardest to see
        size = rng.choice([limit + 1, limit + 1, limit + rng.integers(2, 8), rng.integers(limit + 1, SEARCH_S * fps)])
    return int(-size if early else size)


def record(s: Scenario, root: Path) -> Planted:
    rng = np.random.default_rng(s.seed)
    margin = abs(s.lag) * ("lag" in s.kind or "slip" in s.kind or s.kind == "drift")
    c = _play(s, s.level, s.seed, s.frames + 2 * margin)
    sound, interlude = _trouble(c, s, margin, rng)
    sound, c = (faults.trim(each, margin, margin + s.frames) for each in (sound, _plant(sound, s, margin)))
    faulty = runs(_faulty_frames(s, sound, c)).tolist()
    if "small_depth" in s.troubles:
        c = troubles.resize_depth(c, 192, 108)
    write = {"engine": engine, "csv": csv, "clip": clip}[s.layout]
    folder = write(root, c, crf=41 if "compressed" in s.troubles else 28)
    if s.kind == "broken_files":
        _break(folder, s.seed // len(KINDS) % 4)
    about = ", ".join([f"{s.kind} {s.stream} {s.lag:+} over {s.start} to {s.end}", s.layout, s.level, f"{s.fps} fps"])
    about = ", ".join([about, s.size, *s.troubles])
    return Planted(
        s.name, "Freedoom", s.kind, s.kind not in SOUND, s.constant_lags(), CAUSES.get(s.kind), about, faulty, interlude
    )


def _faulty_frames(s: Scenario, sound: Capture, c: Capture) -> np.ndarray:
    """A fault in a stretch counts only where it changes a row that is delivered, and a drift beyond the tolerance."""
    if s.kind == "drift":
        lags, (earliest, latest) = np.round(s.lag * np.arange(s.frames) / s.frames), Options().limits(s.stream, s.fps)
        return (lags < earliest) | (lags > latest)
    if s.end - s.start == s.frames:
        return np.full(s.frames, s.kind not in SOUND)
    arrays = ("rgb", "depth_m", "position_m", "yaw_deg", "pitch_deg", "mouse")
    differs = [(getattr(sound, name) != getattr(c, name)).reshape(s.frames, -1).any(axis=1) for name in arrays]
    return np.any([*differs, np.array(sound.keys) != np.array(c.keys)], axis=0)


def _break(folder: Path, way: int) -> None:
    video, rows = folder / "video/prehud.mp4", folder / "depth/depth_meta.jsonl"
    data = bytearray(video.read_bytes())
    if way == 0:
        rows.write_text("".join(rows.read_text().splitlines(keepends=True)[:-100]))
    elif way == 1:
        video.write_bytes(data[: len(data) // 2])
    elif way == 2:
        (folder / "depth/depth.hevc").unlink()
    else:
        data[len(data) // 2] ^= 1
        video.write_bytes(data)


def _play(s: Scenario, level: str, seed: int, frames: int) -> Capture:
    bot = Bot(
        turns="no_turning" not in s.troubles,
        tremor=0.0 if "steady_hand" in s.troubles else 0.2,
        pace=min(1.0, 40 / s.fps),
    )
    c = capture(s.name, level, level, seed, frames, s.fps, idle=s.kind == "idle", size=s.size, bot=bot)
    even = c.rgb.shape[1] // 2 * 2  # 4:2:0 video has no odd heights
    c.rgb, c.depth_m = np.ascontiguousarray(c.rgb[:, :even]), c.depth_m[:, :even]
    return c


def _trouble(c: Capture, s: Scenario, margin: int, rng: np.random.Generator) -> tuple[Capture, list[list[int]]]:
    """And the frames of its interlude, which may meet a fault."""
    length = INTERLUDE_S * s.fps
    start = margin + int(rng.integers(s.frames - length + 1))
    steps = {
        "menu": lambda c: troubles.menu(c, start, start + length),
        "cutscene": lambda c: troubles.cutscene(c, start, start + length),
        "fidgety_cutscene": lambda c: troubles.cutscene(c, start, start + length, fidget=True),
        "dark": troubles.darken,
        "animated_hud": troubles.animated_hud,
        "static_hud": troubles.static_hud,
        "duplicates": lambda c: troubles.duplicate_frames(c, rng.uniform(0.01, 0.1), rng),
        "inverted_mouse": lambda c: troubles.invert_mouse(c, x=bool(rng.integers(2)), y=True),
        "uneven_polling": lambda c: troubles.uneven_polling(c, rng),
    }
    for name, step in steps.items():
        if name in s.troubles:
            c = step(c)
    return c, [[start - margin, start - margin + length]] if {*s.troubles} & {*INTERLUDES} else []


def _plant(c: Capture, s: Scenario, margin: int) -> Capture:
    frame = np.arange(len(c)) - margin
    start, end = s.start + margin, s.end + margin
    match s.kind:
        case "lag_in_tolerance" | "constant_lag" | "far_lag":
            return faults.delay(c, s.stream, s.lag)
        case "slip" | "short_slip":
            return faults.delay(c, s.stream, s.lag * ((frame >= s.start) & (frame < s.end)))
        case "drift":
            return faults.delay(c, s.stream, np.round(s.lag * np.clip(frame / s.frames, 0, 1)).astype(int))
        case "frozen":
            return faults.freeze(c, start, end, s.stream)
        case "picture_frozen":
            return faults.freeze(c, start, end, "picture")
        case "rotation_stuck":
            return replace(faults.freeze(c, start, end, "pose"), position_m=c.position_m)
        case "position_stuck":
            return replace(c, position_m=faults.freeze(c, start, end, "pose").position_m)
        case "depth_mirrored":
            return replace(c, depth_m=c.depth_m[..., ::-1])
        case "radians":
            return replace(c, yaw_deg=np.radians((c.yaw_deg + 180) % 360 - 180), pitch_deg=np.radians(c.pitch_deg))
        case "position_mirrored":
            return replace(c, position_m=c.position_m * (1, -1, 1))
        case "foreign" | "partly_foreign":
            return faults.splice(c, _play(s, s.other_level, s.seed + 1, end - start), s.stream, start, end)
    return c
