"""Rows as the numeric features that LeRobot stores, with NaN for what is absent, and their statistics."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from gamerec_platform.layouts.input_events import uses_unplaced
from gamerec_platform.layouts.keys import BUTTONS, CHARACTER_KEYS, PAD_BUTTONS
from gamerec_platform.model.columns import flattened, renamed
from gamerec_platform.model.schemas import FRAMES, LOOK, LOOK_COLUMNS, PAD_AXES, POSE_COLUMNS, TEXT, conform
from gamerec_platform.outputs.export.named_actions import NAMED_ACTIONS, shared_name
from gamerec_platform.outputs.export.plan import DepthConstants, Description, ExportedLens

NAMED = "named."
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
MOST_KEPT_ROWS = 20_000  # Quantiles are taken from an even sample of at most so many rows, and at least half as many.


@dataclass(frozen=True)
class Feature:
    values: np.ndarray  # a line for each row
    names: Sequence[str] | None = None

    def declaration(self) -> dict[str, Any]:
        return {"dtype": self.values.dtype.name, "shape": [self.values.shape[1]], "names": self.names}

    def known(self) -> "Feature":
        return Feature(np.isfinite(self.values).astype(np.float32), self.names)

    def filled(self) -> "Feature":
        return Feature(np.nan_to_num(self.values), self.names)

    def column(self) -> pa.Array:
        """The loader expects a plain value where the shape is (1,)."""
        flat, width = pa.array(self.values.ravel()), self.values.shape[1]
        return flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)


@dataclass(frozen=True)
class Vocabulary:
    keys: list[str]
    buttons: list[str]
    actions: list[str]
    pad_buttons: list[str]  # none unless some session has a gamepad

    @classmethod
    def of(cls, tables: Iterable[pa.Table]) -> Self:
        keys: set[str] = set()
        buttons: set[str] = set(BUTTONS)
        actions: set[str] = set()
        pad_buttons: set[str] = set()
        for rows in tables:
            keys |= _used(rows["keys"]) | _used(rows["keys_down"])
            buttons |= _used(rows["buttons"]) | _used(rows["buttons_down"])
            actions |= _used(rows["actions"])
            if "pad_buttons" in rows.column_names:
                pad_buttons |= {*PAD_BUTTONS} | _used(rows["pad_buttons"]) | _used(rows["pad_buttons_down"])
        return cls(sorted(keys), sorted(buttons), sorted(actions), sorted(pad_buttons))


def row_features(rows: pa.Table, session: Description, vocabulary: Vocabulary, with_depth: bool) -> dict[str, Feature]:
    source_frames, rows = rows["frame"].to_numpy(), conform(pa.unify_schemas([FRAMES, LOOK]), rows)
    lenses = _repeated(session.intrinsics, ExportedLens, len(rows))
    lenses.values[:, :2] *= rows["focal_scale"].fill_null(1).to_numpy()[:, None]
    action = [
        _numbers(rows, "mouse_dx", "mouse_dy"),
        _keys(rows, "keys", vocabulary.keys, "key_held."),
        _indicators(rows["buttons"], vocabulary.buttons, "button_held."),
        _keys(rows, "keys_down", vocabulary.keys, "key_pressed."),
        _indicators(rows["buttons_down"], vocabulary.buttons, "button_pressed."),
    ]
    if vocabulary.pad_buttons:
        action += [
            _numbers(rows, *PAD_AXES),
            _indicators(rows["pad_buttons"], vocabulary.pad_buttons, "pad_held."),
            _indicators(rows["pad_buttons_down"], vocabulary.pad_buttons, "pad_pressed."),
        ]
    features = {
        "action": Feature(np.hstack([a.values for a in action]), [name for a in action for name in a.names or ()]),
        "observation.state": _numbers(rows, *POSE_COLUMNS),
        "look_deg": _numbers(rows, *LOOK_COLUMNS),
        "named_actions": _named_actions(rows, session),
        "scroll": _numbers(rows, "scroll"),
        "intrinsics": lenses,
        "source_frame": Feature(source_frames[:, None]),
        "duration_s": _numbers(rows, "duration_s"),
    }
    if vocabulary.actions:
        features["bound_actions"] = _indicators(rows["actions"], vocabulary.actions)
    if with_depth:
        features["depth_constants"] = _repeated(session.depth, DepthConstants, len(rows))
    return features


def _used(lists: pa.ChunkedArray) -> set[str]:
    return set(pc.unique(pc.list_flatten(lists)).to_pylist())


def _numbers(rows: pa.Table, *names: str) -> Feature:
    return Feature(np.column_stack([rows[name].to_numpy() for name in names]).astype(np.float32), names)


def _indicators(lists: pa.ChunkedArray, vocabulary: list[str], prefix: str = "") -> Feature:
    values = np.zeros((len(lists), len(vocabulary)), np.float32)
    places, names = flattened(lists)
    values[places, pc.index_in(names, pa.array(vocabulary, TEXT)).to_numpy()] = 1
    values[np.asarray(pc.is_null(lists))] = np.nan
    return Feature(values, [prefix + name for name in vocabulary])


def _keys(rows: pa.Table, column: str, vocabulary: list[str], prefix: str) -> Feature:
    """While a character of unknown place is held, no key that types one is known to be up."""
    keys = _indicators(rows[column], vocabulary, prefix)
    may_be_down = uses_unplaced(rows["keys"], rows["keys_down"])[:, None] & np.isin(vocabulary, CHARACTER_KEYS)
    keys.values[may_be_down & (keys.values == 0)] = np.nan
    return keys


def _named_actions(rows: pa.Table, session: Description) -> Feature:
    """An action that the session's game is not known to have is absent, and not at rest."""
    named = _indicators(renamed(rows, ("actions",), shared_name)["actions"], list(NAMED_ACTIONS), NAMED)
    named.values[:, ~np.isin(NAMED_ACTIONS, session.named_actions)] = np.nan
    named.values[uses_unplaced(rows["keys"], rows["keys_down"])[:, None] & (named.values == 0)] = np.nan
    return named


def _repeated(constants: BaseModel | None, kind: type[BaseModel], rows: int) -> Feature:
    names = list(kind.model_fields)
    line = np.array([getattr(constants, name, np.nan) for name in names], np.float32)
    return Feature(np.tile(line, (rows, 1)), names)


@dataclass
class Statistics:
    """Of each column, without its NaNs."""

    _rows: int = 0
    _parts: list[np.ndarray] = field(default_factory=list)
    _sample: np.ndarray | None = None
    _every: int = 1

    def add(self, values: np.ndarray) -> None:
        known = np.ma.masked_invalid(values.astype(np.float64))
        measures = known.count(0), known.min(0), known.max(0), known.mean(0), known.var(0)
        self._parts.append(np.ma.stack(measures).filled(np.nan))
        taken = values[-self._rows % self._every :: self._every]
        self._sample = taken.copy() if self._sample is None else np.concatenate([self._sample, taken])
        while len(self._sample) > MOST_KEPT_ROWS:
            self._sample, self._every = self._sample[::2], 2 * self._every
        self._rows += len(values)

    def summary(self, shape: tuple[int, ...] = (-1,)) -> dict[str, Any]:
        """A column with no value gets the statistics that leave a value as it is."""
        counts, lows, highs, means, variances = np.ma.masked_invalid(np.stack(self._parts, axis=1))
        weights = counts / counts.sum(0)
        mean = (weights * means).sum(0)
        deviation = np.ma.sqrt((weights * (variances + (means - mean) ** 2)).sum(0))
        measures = {
            "min": lows.min(0).filled(0),
            "max": highs.max(0).filled(1),
            "mean": mean.filled(0),
            "std": deviation.filled(1),
        }
        measures |= self._quantiles(measures["min"], measures["max"])
        return {name: values.reshape(shape).tolist() for name, values in measures.items()} | {"count": [self._rows]}

    def _quantiles(self, least: np.ndarray, most: np.ndarray) -> dict[str, np.ndarray]:
        """A policy divides by q99 − q01. So a column that seldom changes, as a key's, gets its whole range there."""
        assert self._sample is not None
        sample = self._sample.astype(np.float64)
        sample[:, np.isnan(sample).all(axis=0)] = 0
        found = dict(zip(QUANTILES, np.nanquantile(sample, list(QUANTILES.values()), axis=0), strict=True))
        for low, high in (("q01", "q99"), ("q10", "q90")):
            is_flat = found[low] == found[high]
            found[low] = np.where(is_flat, least, found[low])
            found[high] = np.where(is_flat, np.where(most > least, most, least + 1), found[high])
        return found
