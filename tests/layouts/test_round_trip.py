"""One random input history, written in each layout, reads back as one table."""

import random
from dataclasses import dataclass

import pytest

from tests.layouts import writers
from tests.layouts.stages import converted
from tests.layouts.writers import FPS, obs_event, vpt_row

FRAMES, FRAME_MS = 40, 1000 // FPS
# Each name as a window system spells it, as `csv` and `clip` do, as `vpt` does, and its virtual-key code.
KEYS = {
    "W": ("W", "w", "w", 87),
    "7": ("Digit7", "7", "7", 55),
    "SPACE": ("Space", "space", "space", 32),
    "LCTRL": ("LeftControl", "ctrl_l", "left.control", 162),
    "ARROWLEFT": ("LeftArrow", "Left", "left", 37),
}
BUTTONS = {
    "LEFT": ("LeftButton", "Left", 0, 1),
    "RIGHT": ("RightButton", "RBUTTON", 1, 2),
    "X1": ("x1", "Button4", 3, 5),
}
NAMES = KEYS | BUTTONS
EDGES = ("keys_down", "keys_up", "buttons_down", "buttons_up")


@dataclass(frozen=True)
class Event:
    ms: int
    kind: str  # down, up, move or scroll
    name: str | None = None
    dx: int = 0
    dy: int = 0


def random_history(seed):
    """It has taps, auto-repeat, releases of what is not held, and events on the very edge of a frame."""
    dice, events = random.Random(seed), []
    # Frame 0 is quiet, since `vpt` takes an attack in it for a stuck button.
    for ms in sorted(dice.choices(range(FRAME_MS, FRAMES * FRAME_MS, 10), k=300)):
        kind = dice.choice(["down", "up", "down", "up", "move", "scroll"])
        if kind in ("down", "up"):
            events.append(Event(ms, kind, dice.choice(list(NAMES))))
        else:
            events.append(Event(ms, kind, None, dice.randint(-300, 300) * (kind == "move"), dice.randint(-9, 9)))
    return events


def replayed(events):
    rows, held = [], set()
    for frame in range(FRAMES):
        row, down, up = {"mouse_dx": 0, "mouse_dy": 0, "scroll": 0}, set(), set()
        for event in (event for event in events if event.ms // FRAME_MS == frame):
            row["mouse_dx"] += event.dx
            row["scroll" if event.kind == "scroll" else "mouse_dy"] += event.dy
            if event.name and (event.kind == "down") != (event.name in held):
                (down if event.kind == "down" else up).add(event.name)
                held ^= {event.name}
        rows.append(row | by_device(held, down, up))
    return rows


def by_device(held, down, up):
    return {
        device + suffix: sorted(names & own.keys())
        for device, own in (("keys", KEYS), ("buttons", BUTTONS))
        for suffix, names in (("", held), ("_down", down), ("_up", up))
    }


def without_taps(rows):
    """What is left where a layout holds only the state at each frame's end."""
    states = [set(), *({*row["keys"], *row["buttons"]} for row in rows)]
    return [row | by_device(now, now - was, was - now) for row, was, now in zip(rows, states, states[1:], strict=False)]


def spelled(names, form):
    return [NAMES[name][form] for name in names]


def write_engine(folder, events, rows):
    def body(event):
        if event.name is None:
            return {"type": "mouse_move" if event.kind == "move" else "scroll", "dx": event.dx, "dy": event.dy}
        device, field = ("key", "key") if event.name in KEYS else ("mouse", "button")
        return {"type": f"{device}_{event.kind}", field: NAMES[event.name][0]}

    writers.engine(folder, FRAMES, input=[{"frame": event.ms // FRAME_MS} | body(event) for event in events])
    return rows


def write_segments(folder, events, rows):
    def body(event):
        if event.name is None:
            return "mouse_move" if event.kind == "move" else "wheel", {"dx": event.dx, "dy": event.dy}
        return f"{'key' if event.name in KEYS else 'mouse'}_{event.kind}", {"vk": NAMES[event.name][3]}

    timed = [(event.ms / FRAME_MS, *body(event)) for event in events]
    writers.segments(folder, writers.segment_tables(folder, timed, counts=(15, 15, 10)))
    return rows


def write_obs(folder, events, rows):
    def logged(event, ms):
        if event.kind == "move":
            return obs_event(ms, "mouse_move", dx=event.dx, dy=event.dy)
        if event.kind == "scroll":
            return obs_event(ms, "scroll", scroll_dy=event.dy)
        device, field = ("key", "key") if event.name in KEYS else ("mouse_button", "button")
        return obs_event(ms, f"{device}_{event.kind}", **{field: NAMES[event.name][0]})

    writers.obs(folder, FRAMES, {"input_latency_bias_ms": 83.3}, events=[logged(e, e.ms - 83.3) for e in events])
    return rows


def write_owa(folder, events, rows):
    def message(event):
        if event.kind == "move":
            return "mouse/raw", {"last_x": event.dx, "last_y": event.dy}
        if event.kind == "scroll":
            return "mouse", {"event_type": "scroll", "dy": event.dy}
        if event.name in KEYS:
            return "keyboard", {"event_type": "press" if event.kind == "down" else "release", "vk": KEYS[event.name][3]}
        return "mouse", {"event_type": "click", "button": event.name.lower(), "pressed": event.kind == "down"}

    writers.owa(folder, [(event.ms, *message(event)) for event in events], range(0, FRAMES * FRAME_MS, FRAME_MS))
    return rows


def write_clip(folder, events, rows):
    def logged(row):
        lists = {name: spelled(row[name], 1) for name in ("keys", "buttons", *EDGES)}
        buttons = {name: lists.pop(name) for name in ("buttons", "buttons_down", "buttons_up")}
        return lists | {"mouse": buttons | {"dx": row["mouse_dx"], "dy": row["mouse_dy"]}}

    writers.clip(folder, [*map(logged, rows)])
    return [row | {"scroll": None} for row in rows]


def write_csv(folder, events, rows):
    def logged(row):
        held = {
            "input_keys": "|".join(spelled(row["keys"], 1)),
            "input_mouse_buttons": "|".join(spelled(row["buttons"], 1)),
        }
        return held | {"input_mouse_dx": row["mouse_dx"], "input_mouse_dy": row["mouse_dy"]}

    writers.csv_table(folder, [*map(logged, rows)])
    return [row | {"scroll": None} for row in without_taps(rows)]


def write_obs_rows(folder, events, rows):
    def logged(frame, row):
        moves = {"dx": row["mouse_dx"], "dy": row["mouse_dy"], "scroll_dy": row["scroll"]}
        return {"frame": frame, "key": spelled(row["keys"], 0), "mouse": moves | {"button": spelled(row["buttons"], 0)}}

    writers.obs(folder, FRAMES, actions_resampled=[logged(*pair) for pair in enumerate(rows)])
    return without_taps(rows)


def write_vpt(folder, events, rows):
    def logged(row):
        moves = {"dx": row["mouse_dx"], "dy": row["mouse_dy"], "dwheel": row["scroll"]}
        buttons = {"buttons": spelled(row["buttons"], 2), "newButtons": spelled(row["buttons_down"], 2)}
        return vpt_row(spelled(row["keys"], 2), spelled(row["keys_down"], 2), **moves, **buttons)

    def expressed(row, state):
        """It lists no releases, so a tap shows only where the key is not held at the frame's end."""
        taps = {edge: {*row[edge]} - {*row[edge.partition("_")[0]]} for edge in EDGES}
        return state | {edge: sorted({*state[edge], *taps[edge]}) for edge in EDGES}

    writers.vpt(folder, [*map(logged, rows)])
    return [*map(expressed, rows, without_taps(rows))]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "write", [write_engine, write_segments, write_obs, write_owa, write_clip, write_csv, write_obs_rows, write_vpt]
)
def test_a_history_reads_back_as_far_as_the_layout_can_express_it(tmp_path, write, seed):
    events = random_history(seed)
    rows = replayed(events)
    assert rows != without_taps(rows)
    expected = write(tmp_path, events, rows)
    session = converted(tmp_path)
    assert session.tables["frames"].select(list(rows[0])).to_pylist() == expected
    assert session.faults == ["no_raw_events"] * (write is write_obs_rows)
