"""`vpt`: OpenAI's Minecraft contractor data, NAME.mp4 with NAME.jsonl at 20 Hz."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.axes import pose_rows, to_world
from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, half_session, id_from_name, stems_of
from gamerec_platform.layouts.input_events import Namer, covering, in_order, motion_events, renamed_lists, state_events
from gamerec_platform.layouts.keys import button_name, key_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.layouts.row_order import without_copies
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import Clock, Device, InputLog, Logs, PoseLog, RecordingInfo

POSE = tuple(Field(name, "number") for name in ("xpos", "ypos", "zpos", "yaw", "pitch"))
STATE = {"hotbar": Field("hotbar", "number"), "is_gui_open": Field("isGuiOpen", "flag")}
ROW = (
    Field("keyboard.keys", "names"),
    Field("keyboard.newKeys", "names"),
    Field("mouse.dx", "number"),
    Field("mouse.dy", "number"),
    Field("mouse.dwheel", "number"),
    Field("mouse.buttons", "names"),
    Field("mouse.newButtons", "names"),
    Field("tick", "number"),
    Field("milli", "number"),
    *POSE,
    *STATE.values(),
)
PLAY_AND_TIME = re.compile(r"(.+)-\d{8}-\d{6}")  # one play is cut into files that differ in their time
ATTACK = "LEFT"
BUTTON_NUMBERS = {"0": ATTACK, "1": "RIGHT", "2": "MIDDLE", "3": "X1", "4": "X2"}


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    for stem in stems_of(folder, "vpt"):
        log = f"{stem}.jsonl"
        if not (video := folder.video(stem)):
            yield half_session(folder, "vpt", {f"{stem}.mp4": None, log: folder.find(log)}, stem)
            continue
        yield RecordingInfo(
            session_id=id_from_name(folder, stem),
            layout="vpt",
            root=folder.location.uri,
            anchor=video,
            title="Minecraft",
            fps=20,
            files=tuple(folder.present({video: "video", log: "input", f"{stem}-options.json": "other"})),
            recorded_at=_time_in(stem),
            supplier_session_id=play[1] if (play := PLAY_AND_TIME.fullmatch(stem)) else None,
        )


def _time_in(stem: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(stem[-15:], "%Y%m%d-%H%M%S") if re.search(r"\d{8}-\d{6}$", stem) else None
    return None


def read(files: LogFiles, clock: Clock) -> Logs:
    log = files.recording.present("input")[0]
    rows = files.jsonl(log, ROW, errors="replace")  # typed characters, which are not read, come in any code page
    if len(rows) > clock.frames + 1:  # two ticks can be alike, and then each has its frame
        rows = without_copies(files, log.path, rows, pc.coalesce(rows["tick"], rows["milli"]).to_numpy(), "never")
    if len(rows) and all(rows[field.name].null_count == len(rows) for field in ROW):
        raise ContentError(log.path, "has no value for 'keyboard.keys', 'mouse.dx', 'xpos' or any other field of vpt")
    return Logs(
        input=_input(rows, clock),
        pose=_pose(rows),
        telemetry={"game_state": state} if len(state := _state(rows)) else {},
        row_counts={log.path: len(rows)},
    )


def _input(rows: pa.Table, clock: Clock) -> InputLog | None:
    def presses(held: str, new: str, name: Namer) -> tuple[np.ndarray, pa.Table]:
        """A row without this device says nothing of it, so the state carries over that row."""
        frames = np.flatnonzero(pc.is_valid(rows[held]))
        now = rows[held].take(frames)
        return frames, state_events(clock, frames, name, now, pressed=rows[new].take(frames))

    key_frames, keys = presses("keyboard.keys", "keyboard.newKeys", key_name)
    for name in ("mouse.buttons", "mouse.newButtons"):
        rows = rows.set_column(rows.column_names.index(name), name, renamed_lists(rows[name], _button))
    rows = _without_stuck_attack(rows)
    button_frames, buttons = presses("mouse.buttons", "mouse.newButtons", button_name)
    frames = np.arange(len(rows))
    dx, dy, wheel = (rows[f"mouse.{name}"].to_numpy() for name in ("dx", "dy", "dwheel"))
    known: dict[Device, np.ndarray] = {
        "keys": covering(clock, key_frames),
        "buttons": covering(clock, button_frames),
        "motion": covering(clock, frames[np.isfinite(dx + dy)]),
        "scroll": covering(clock, frames[np.isfinite(wheel)]),
    }
    moves = motion_events(clock, frames, "mouse_move", dx, dy), motion_events(clock, frames, "scroll", None, wheel)
    return InputLog(in_order(keys, buttons, *moves), known) if any(map(np.any, known.values())) else None


def _button(number: str) -> str:
    return BUTTON_NUMBERS.get(name := button_name(number), name)


def _without_stuck_attack(rows: pa.Table) -> pa.Table:
    """A recording that opens with a press of the attack button shows it held until it is next pressed."""
    if not len(rows) or rows["mouse.newButtons"][0].as_py() != [ATTACK]:
        return rows
    new = rows["mouse.newButtons"]
    pressed_at = pc.list_parent_indices(new).filter(pc.equal(pc.list_flatten(new), ATTACK)).to_numpy()
    freed = pressed_at[pressed_at > 0].min(initial=len(rows))
    for name in ("mouse.buttons", "mouse.newButtons"):
        lists = rows[name].combine_chunks()
        parents, values = pc.list_parent_indices(lists).to_numpy(), pc.list_flatten(lists)
        keep = (parents >= freed) | np.asarray(pc.not_equal(values, ATTACK).fill_null(False))
        offsets = np.searchsorted(parents[keep], np.arange(len(rows) + 1)).astype(np.int32)
        cleared = pa.ListArray.from_arrays(offsets, values.filter(keep), mask=lists.is_null())
        rows = rows.set_column(rows.column_names.index(name), name, cleared)
    return rows


def _pose(rows: pa.Table) -> PoseLog | None:
    values = np.column_stack([rows[field.name].to_numpy() for field in POSE])
    frames = np.flatnonzero(np.isfinite(values).all(axis=1))
    if not frames.size:
        return None
    # Minecraft's yaw is 0 facing +z and grows clockwise, and its pitch grows downward.
    angles = np.column_stack([-90 - values[frames, 3], -values[frames, 4], np.zeros(len(frames))])
    return PoseLog(pose_rows(frames, to_world(values[frames, :3], "RUB"), angles), is_metric=True, source_axes="RUB")


def _state(rows: pa.Table) -> pa.Table:
    """A record for each change."""
    parts = []
    for name, field in STATE.items():
        values = rows[field.name].cast(pa.float64()).to_numpy()
        changes = np.flatnonzero((np.diff(values, prepend=np.nan) != 0) & np.isfinite(values))
        parts.append(pa.table({"frame": changes, "field": pa.repeat(name, len(changes)), "value": values[changes]}))
    return pa.concat_tables(parts).sort_by("frame")


LAYOUT = Layout("vpt", ROW, find, read)
