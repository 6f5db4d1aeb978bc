"""Rows as records of one fixed width, with the same fields in every export. NaN is what is absent."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from gamerec_platform.layouts.keys import BUTTONS, CHARACTER_KEYS, PAD_BUTTONS, is_unplaced
from gamerec_platform.model.columns import MOUSE_COLUMNS
from gamerec_platform.model.schemas import LOOK_COLUMNS, PAD_AXES, POSE_COLUMNS
from gamerec_platform.outputs.export.lerobot.features import NAMED, Vocabulary, row_features
from gamerec_platform.outputs.export.named_actions import NAMED_ACTIONS
from gamerec_platform.outputs.export.plan import Description
from gamerec_platform.steps.frame_tables.step import MASK_KEYS

PRESSES = {"key": MASK_KEYS, "button": BUTTONS, "pad": PAD_BUTTONS}
AXES = (*MOUSE_COLUMNS, *PAD_AXES)
PRESS_FIELDS = tuple(f"{device}.{name}" for device, names in PRESSES.items() for name in names)
NAMED_FIELDS = tuple(NAMED + name for name in NAMED_ACTIONS)
LENS_FIELDS = ("fx", "fy", "cx", "cy")
RECORD = np.dtype(
    [("source_frame", "<i4")]
    + [(name, "<f4") for name in ("duration_s", *AXES, *LOOK_COLUMNS, *POSE_COLUMNS, *LENS_FIELDS)]
    + [(name, "<f2") for name in (*PRESS_FIELDS, *NAMED_FIELDS)]
)
Features = Mapping[str, tuple[Sequence[str], np.ndarray]]  # Each one's names, and its values as rows × names.


def records_of_rows(rows: pa.Table, session: Description) -> np.ndarray:
    used = Vocabulary.of([rows])
    vocabulary = Vocabulary(sorted({*used.keys, *MASK_KEYS}), used.buttons, [], used.pad_buttons)
    features = row_features(rows, session, vocabulary, with_depth=False)
    return records_of_features({key: (each.names or [key], each.values) for key, each in features.items()})


def records_of_features(features: Features) -> np.ndarray:
    """A key or a button counts if it is held at the row's end or pressed in it."""
    columns = {name: own for names, values in features.values() for name, own in zip(names, values.T, strict=True)}
    absent = np.full(len(columns["duration_s"]), np.nan, np.float32)
    # A character of unknown place may be on any key that types one.
    unplaced = (own for key, own in columns.items() if key.startswith("key_") and is_unplaced(key.split(".", 1)[1]))
    is_unsure = reduce(np.fmax, unplaced, absent) == 1
    for device, names in PRESSES.items():
        # An export lists only the keys that it holds. Any other is up wherever its device is known.
        up = reduce(np.fmax, [0 * columns[key] for key in columns if key.startswith(f"{device}_held.")], absent)
        for name in names:
            down = np.fmax(*(columns.get(f"{device}_{edge}.{name}", up) for edge in ("held", "pressed")))
            is_unknown = is_unsure & (down == 0) & (name in CHARACTER_KEYS)
            columns[f"{device}.{name}"] = np.where(is_unknown, np.nan, down)
    return as_records(columns, len(absent))


def as_records(columns: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
    """A field that the export is too old to have is absent."""
    records = np.empty(rows, RECORD)
    for name in RECORD.names or ():
        records[name] = columns.get(name, np.nan)
    return records
