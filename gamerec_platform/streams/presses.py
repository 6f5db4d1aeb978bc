"""Raw key and button events as what is held, pressed and released in each frame."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.columns import name_lists, spanned
from gamerec_platform.schemas import TEXT


@dataclass(frozen=True)
class Presses:
    held: pa.ListArray  # at the end of each frame's interval
    down: pa.ListArray
    up: pa.ListArray
    repeats: np.ndarray  # the events that are auto-repeat


def bin_presses(events: pa.Table, device: str, frames: int) -> Presses:
    """`device` is `key` or `button`."""
    places = np.flatnonzero(pc.is_in(events["type"], pa.array([f"{device}_down", f"{device}_up", "focus_lost"])))
    own = events.select(["frame", "type", "key", "repeat"]).take(places)
    names = sorted(pc.unique(own["key"]).drop_null().to_pylist())
    codes = pc.index_in(own["key"], pa.array(names, TEXT)).fill_null(-1).to_numpy()
    is_loss, is_down = (np.asarray(pc.equal(own["type"], kind)) for kind in ("focus_lost", f"{device}_down"))

    # Each key's own history, one after another, with every loss of focus as a release in all of them.
    named, losses = np.flatnonzero((codes >= 0) & ~is_loss), np.flatnonzero(is_loss)
    rows = np.concatenate([named, np.tile(losses, len(names))])
    keys = np.concatenate([codes[named], np.repeat(np.arange(len(names)), len(losses))])
    order = np.lexsort((rows, keys))
    rows, keys = rows[order], keys[order]
    frame, down, marked = own["frame"].to_numpy()[rows], is_down[rows], np.asarray(own["repeat"].fill_null(False))[rows]
    is_first, is_last = np.diff(keys, prepend=-1) != 0, np.diff(keys, append=-1) != 0
    was_down = np.roll(down, 1) & ~is_first

    # A key that comes in already repeating is held, though nobody pressed it here.
    pressed, released = down & ~was_down & ~marked, was_down & ~down
    starts, ends = (
        np.clip(frame, 0, frames)[down],
        np.clip(np.where(is_last, frames, np.roll(frame, -1)), 0, frames)[down],
    )
    return Presses(
        held=name_lists(frames, spanned(starts, ends), np.repeat(keys[down], np.maximum(ends - starts, 0)), names),
        down=name_lists(frames, frame[pressed], keys[pressed], names),
        up=name_lists(frames, frame[released], keys[released], names),
        repeats=places[rows[down & ~pressed]],
    )
