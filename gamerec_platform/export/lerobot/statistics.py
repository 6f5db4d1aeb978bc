"""The statistics that LeRobot normalizes by, gathered one file at a time."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Statistics:
    """Of each column, without its NaNs."""

    _rows: int = 0
    _parts: list[np.ndarray] = field(default_factory=list)

    def add(self, values: np.ndarray) -> None:
        known = np.ma.masked_invalid(values.astype(np.float64))
        measures = known.count(0), known.min(0), known.max(0), known.mean(0), known.var(0)
        self._parts.append(np.ma.stack(measures).filled(np.nan))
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
        return {name: values.reshape(shape).tolist() for name, values in measures.items()} | {"count": [self._rows]}
