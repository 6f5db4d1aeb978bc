"""What the keys mean in the game."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.alphabets import key_places
from gamerec_platform.layouts.input_events import uses_unplaced
from gamerec_platform.layouts.keys import button_name, is_known
from gamerec_platform.model.columns import flattened, gathered, masked, name_lists, pushes
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.schemas import NAMES, PAD_AXES, TEXT

Bindings = Mapping[str, tuple[str, ...]]
USED_IN = ("keys", "keys_down", "buttons", "buttons_down", "pad_buttons", "pad_buttons_down")


def action_name(name: str) -> str:
    """Suppliers join an action's words in their own ways: `move.forward` and `move-forward` are `move_forward`."""
    return re.sub(r"[ .-]", "_", name) if re.fullmatch(r"\w+([ .-]\w+)+", name) else name


def merge_bindings(suppliers: Bindings, ours: Bindings) -> Bindings:
    """gamerec.toml overrides the supplier key by key. An empty list there unbinds a key."""
    merged: dict[str, tuple[str, ...]] = {}
    for given in (suppliers, {button_name(key): actions for key, actions in ours.items()}):
        places = key_places(dict.fromkeys(given, 1))
        merged |= {places.get(key, key): actions for key, actions in given.items()}
    return {key: tuple(sorted(set(map(action_name, actions)))) for key, actions in sorted(merged.items()) if actions}


def bound_actions(rows: pa.Table, bindings: Bindings) -> pa.Array:
    actions = sorted({action for bound in bindings.values() for action in bound})
    codes_by_key = pa.array([[actions.index(action) for action in bound] for bound in bindings.values()])
    frames, codes = [], []
    for used in (*rows.select(USED_IN).columns, pushes(rows)):
        rows_of_keys, keys = flattened(used)
        key_places, found = flattened(codes_by_key.take(pc.index_in(keys, pa.array(list(bindings), TEXT))))
        frames.append(rows_of_keys[key_places])
        codes.append(found.to_numpy())
    lists = name_lists(len(rows), np.concatenate(frames), np.concatenate(codes), actions)
    has_input = np.any([np.asarray(pc.is_valid(rows[name])) for name in (*USED_IN, *PAD_AXES)], axis=0)
    lacks_keys = np.asarray(pc.is_null(rows["keys"])) & (rows["keys"].null_count < len(rows))
    return masked(lists, has_input & ~lacks_keys & ~uses_unplaced(rows["keys"], rows["keys_down"], but=bindings))


def with_lost_actions(rows: pa.Table, lost: Mapping[str, Sequence[str] | None], bindings: Bindings) -> pa.Table:
    """Return the rows with the actions of keys that the supplier left out, and null where those are not known."""
    if not lost:
        return rows
    meanings = [bindings.get(key, actions) for key, actions in lost.items()]
    frames, keys = flattened(rows["keys"])
    which = pc.index_in(keys, pa.array(list(lost), TEXT))
    added = pa.array(meanings, NAMES).take(which)
    is_told = np.asarray(pc.is_valid(rows["actions"])).copy()
    is_told[frames[np.asarray(pc.and_(pc.is_valid(which), pc.is_null(added)))]] = False
    (places, ours), (their_frames, theirs) = flattened(added), flattened(rows["actions"])
    names = pa.chunked_array([*ours.chunks, *theirs.chunks], TEXT)
    actions = masked(gathered(len(rows), np.append(frames[places], their_frames), names), is_told)
    return rows.set_column(rows.column_names.index("actions"), "actions", actions)


def unbound_keys(rows: pa.Table, bindings: Bindings) -> Iterator[Finding]:
    used = {name for column in USED_IN for name in pc.unique(pc.list_flatten(rows[column])).to_pylist()}
    if bindings and (unbound := sorted(used - bindings.keys())):
        yield Finding("info", Code.UNBOUND_KEYS, f"These are used, and bound to no action: {', '.join(unbound)}.")
    if strange := [key for key in bindings if not is_known(key) and key not in used]:
        message = f"These are bound to an action, and are not names of keys or buttons: {', '.join(strange[:12])}."
        yield Finding("warning", Code.UNKNOWN_BINDING, message)


def action_spans(rows: pa.Table) -> dict[str, object]:
    """Runs of frames with equal actions, those with none among them."""
    labels = (
        pc.binary_join(rows["actions"], "\x1f").combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    )
    changes = np.flatnonzero(np.diff(labels, prepend=-2, append=-2))
    known = labels[changes[:-1]] >= 0
    starts, ends = changes[:-1][known], changes[1:][known]
    start_s = rows["t_s"].to_numpy()
    end_s = start_s + rows["duration_s"].to_numpy()
    return {
        "start_frame": starts,
        "end_frame": ends,
        "start_s": start_s[starts],
        "duration_s": end_s[ends - 1] - start_s[starts],
        "actions": rows["actions"].take(starts),
    }
