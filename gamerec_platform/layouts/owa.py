"""`owa`: Open World Agents, NAME.mcap with JSON messages and NAME.mkv at a variable rate."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, half_session, id_from_name
from gamerec_platform.layouts.input_events import GAMEPAD, events_table, in_order, renamed, trusted_until
from gamerec_platform.layouts.keys import button_name, virtual_key_name
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.reading.fields import Field, Renames
from gamerec_platform.layouts.reading.manifests import pick
from gamerec_platform.layouts.reading.mcap_topics import first_message, read_topics
from gamerec_platform.layouts.row_order import check_forward, check_leaps, without_copies
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code
from gamerec_platform.model.packed import PackedTable
from gamerec_platform.model.recording import Clock, InputLog, Logs, RecordingInfo, SourceFile

VIDEO_NAMES = (Field("media_ref.uri", "text"), Field("media_ref.path", "text"), Field("path", "text"))
TOPICS = {
    "screen": (Field("media_ref.pts_ns", "number"), Field("pts", "number"), Field("utc_ns", "number"), *VIDEO_NAMES),
    "keyboard": (Field("event_type", "text", "always"), Field("vk", "text", "always")),
    "mouse": (
        Field("event_type", "text", "always"),
        Field("button", "text"),
        Field("pressed", "flag"),
        Field("dy", "number"),
    ),
    "mouse/raw": (
        *(Field(name, "number") for name in ("last_x", "last_y", "dx", "dy")),  # the last two before 0.5.5
        Field("us_flags", "index"),
    ),
    "keyboard/state": (Field("buttons", "names"),),
    "mouse/state": (Field("buttons", "names"),),
    GAMEPAD: (Field("buttons", "names"),),
}
ABSOLUTE_MOVE = 1  # the bit of us_flags that marks a position on a tablet or a remote desktop
STATE_DELAY_S = 0.1  # a state that is polled this soon after a press may not show it yet
WANDER_S = 2.0  # the two clocks wander by up to a second
PTS_ROUNDING_S = 0.002  # Matroska stamps whole milliseconds
Events = Callable[..., pa.Table]


def find(folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    stems = folder.stems(".mcap")
    videos = [name.rpartition(".")[0].lower() for name in folder.files if name.lower().endswith(VIDEO_SUFFIXES)]
    is_paired = sorted(videos) == sorted(map(str.lower, stems))  # then no log has to be opened
    for stem in stems:
        log, namesake = f"{stem}.mcap", folder.find(f"{stem}.mkv") or folder.video(stem)
        named = None if is_paired else _video_named(folder, log, renames)
        if not (video := (named and _find_video(folder, named)) or namesake):
            yield half_session(folder, "owa", {named or f"{stem}.mkv": None, log: folder.find(log)}, stem)
            continue
        yield RecordingInfo(
            session_id=id_from_name(folder, stem),
            layout="owa",
            root=folder.location.uri,
            anchor=video if video == namesake else folder.file(log, "input").path,  # logs may share a video
            has_constant_rate=False,
            files=tuple(folder.present({video: "video", log: "input"})),
        )


def _video_named(folder: Folder, log: str, renames: Renames) -> str | None:
    with suppress(ContentError):
        names = pick(first_message(folder.reader(log), log, "screen"), VIDEO_NAMES, log, renames)
        return next((name.replace("\\", "/") for name in names.values() if name and not name.startswith("data:")), None)
    return None


def _find_video(folder: Folder, named: str) -> str | None:
    """A full path is that of the machine that recorded, so then only the file's own name counts."""
    own = named.rpartition("/")[2]
    return next(filter(None, map(folder.find, (named.removeprefix("./"), own, unquote(own)))), None)


def read(files: LogFiles, clock: Clock) -> Logs:
    log = files.recording.present("input")[0]
    packed = _topics(files, log)
    has_input = any(len(rows) for topic, rows in packed.items() if topic != "screen")
    raw = packed.pop("mouse/raw")
    clicks, wheel = _clicks_and_wheel(packed.pop("mouse"))
    topics = {topic: rows.unpacked() for topic, rows in packed.items()}
    pts_s = _shown_s(log.path, topics["screen"], clock)
    jump = check_forward(files, log.path, clock.frame_at(pts_s), pts_s)
    video_time = _video_time(files, log.path, topics["screen"], pts_s, clock)

    def events(rows: pa.Table, **columns: object) -> pa.Table:
        times_s = video_time(rows["time_ns"].to_numpy())
        return events_table(frame=clock.frame_at(times_s), t_s=times_s, **columns)

    def moves(rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.equal(pc.bit_wise_and(rows["us_flags"].fill_null(0), ABSOLUTE_MOVE), 0))
        dx, dy = (pc.coalesce(rows[f"last_{axis}"], rows[f"d{axis}"]) for axis in "xy")
        return events(rows, type=pa.repeat("mouse_move", len(rows)), dx=dx, dy=dy)

    keyboard, raw = topics["keyboard"], raw.map(moves)
    edges = renamed(keyboard["event_type"], {"press": "key_down", "release": "key_up"}.get)
    keys = events(keyboard, type=edges, key=renamed(keyboard["vk"], virtual_key_name))
    buttons = events(
        clicks, type=pc.if_else(clicks["pressed"], "key_down", "key_up"), key=renamed(clicks["button"], button_name)
    )
    everything = in_order(
        keys,
        buttons,
        *_lost_releases(keys, topics["keyboard/state"], virtual_key_name, video_time, events),
        *_lost_releases(buttons, topics["mouse/state"], button_name, video_time, events),
        events(topics[GAMEPAD], type=pa.repeat(GAMEPAD, len(topics[GAMEPAD]))),
        events(wheel, type=pa.repeat("scroll", len(wheel)), dy=wheel["dy"]),
        raw,
    )
    played = trusted_until(InputLog(everything), jump, clock)
    if not len(raw):  # `mouse` follows the cursor, which a game keeps recentring, so it does not say how far it moved
        played = played.unknown_in(np.ones(clock.frames, bool), ["motion"])
    if (margins := _margins(files, log.path, pts_s, clock)).any():
        played = played.unknown_in(margins)
    return Logs(
        input=played if has_input else None,
        row_counts={f"the screen topic of {log.path}": len(topics["screen"]) + int(margins.sum())},
    )


def _topics(files: LogFiles, log: SourceFile) -> dict[str, PackedTable]:
    reader, topics = files.reader(log), {}
    for topic, messages in read_topics(reader, log.path, TOPICS, files.on_cut(log)).items():
        rows = messages.with_times(files.objects(log, messages.lines(), TOPICS[topic], f"{log.path} (topic {topic})"))
        since_ns = rows.numbers("time_ns")
        since_ns -= since_ns[:1].sum()  # small enough for a float
        topics[topic] = without_copies(
            files, log.path, rows, since_ns, "never" if topic == "screen" else "often" if topic == GAMEPAD else "seldom"
        )
    files.note_hash(log, reader)
    return topics


def _clicks_and_wheel(mouse: PackedTable) -> list[pa.Table]:
    return [mouse.filter(mouse.is_in("event_type", [kind])).unpacked() for kind in ("click", "scroll")]


def _margins(files: LogFiles, path: str, pts_s: np.ndarray, clock: Clock) -> np.ndarray:
    """The frames before the first screen message and after the last, as OWA's trim command leaves them."""
    first, last = clock.frame_at(np.array([pts_s.min(), pts_s.max()]) + PTS_ROUNDING_S)
    margins = (np.arange(clock.frames) < first) | (np.arange(clock.frames) > last)
    if margins.sum() <= 1:
        return np.zeros(clock.frames, bool)
    message = f"{path} covers {(~margins).sum():,} of the video's {clock.frames:,} frames. Input is null in the others."
    files.warn(Code.INPUT_UNREAD if margins.mean() > 0.5 else Code.VIDEO_MARGIN, message)
    return margins


def _shown_s(path: str, screen: pa.Table, clock: Clock) -> np.ndarray:
    pts_s = pc.coalesce(screen["media_ref.pts_ns"], screen["pts"]).to_numpy() / 1e9 - clock.first_pts_s
    if not len(screen) or np.isnan(pts_s).any():
        raise ContentError(
            path, "has no screen messages with 'media_ref.pts_ns' or 'pts' to tie its input to the video"
        )
    if len(videos := pc.unique(pc.coalesce(*(screen[field.name] for field in VIDEO_NAMES))).drop_null()) > 1:
        raise ContentError(path, f"names {len(videos)} videos, and a session has one")
    return pts_s


def _video_time(
    files: LogFiles, path: str, screen: pa.Table, pts_s: np.ndarray, clock: Clock
) -> Callable[[np.ndarray], np.ndarray]:
    """The two clocks wander, so times are interpolated between screen messages, and run on evenly past the ends."""
    logged = screen["time_ns"].to_numpy()
    taken = screen["utc_ns"].to_numpy()
    wall_s = np.maximum.accumulate(np.where(np.isnan(taken), logged - logged[0], taken - logged[0]) / 1e9)
    check_leaps(files, path, clock.frame_at(pts_s), wall_s - pts_s, WANDER_S)

    def video_time(times_ns: np.ndarray) -> np.ndarray:
        times_s = (times_ns - logged[0]) / 1e9
        return np.interp(times_s, wall_s, pts_s) + times_s - np.clip(times_s, wall_s[0], wall_s[-1])

    return video_time


def _lost_releases(
    presses: pa.Table,
    states: pa.Table,
    name: Callable[[str], str],
    video_time: Callable[[np.ndarray], np.ndarray],
    events: Events,
) -> Iterator[pa.Table]:
    """A key that the periodic state no longer shows was released, though no message says so."""
    polled_s = video_time(states["time_ns"].to_numpy())
    rows, shown = pc.list_parent_indices(states["buttons"]), renamed(pc.list_flatten(states["buttons"]), name)
    for key in pc.unique(presses["key"]).drop_null():
        own = presses.filter(pc.equal(presses["key"], key))
        times_s, is_down = own["t_s"].to_numpy(), np.asarray(pc.ends_with(own["type"], "_down"))
        latest = np.searchsorted(times_s, polled_s + STATE_DELAY_S) - 1
        lost = (latest >= 0) & is_down[latest] & (times_s[latest] < polled_s - STATE_DELAY_S)
        lost[rows.filter(pc.equal(shown, key)).to_numpy()] = False
        first_polls = np.flatnonzero(lost)[np.unique(latest[lost], return_index=True)[1]]
        count = len(first_polls)
        yield events(states.take(first_polls), type=pa.repeat("key_up", count), key=pa.repeat(key, count))


LAYOUT = Layout("owa", [field for fields in TOPICS.values() for field in fields], find, read)
