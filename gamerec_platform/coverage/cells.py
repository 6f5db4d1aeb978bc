"""The share of each release in each cell of a grid over the scene map."""

import numpy as np
import pyarrow as pa

from gamerec_platform.settings.analysis import CoverageSettings


def draw_weights(is_member: np.ndarray, draw_size: int, settings: CoverageSettings) -> np.ndarray:
    """Each point's share of all the draws from a release, so that binning them gives the mean of the draws."""
    random, members = np.random.default_rng(settings.seed), np.flatnonzero(is_member)
    drawn = np.concatenate([random.choice(members, draw_size, replace=False) for _ in range(settings.draws)])
    return np.bincount(drawn, minlength=len(is_member)) / len(drawn)


def occupied_cells(positions: np.ndarray, weights: dict[str, np.ndarray], main_grid: int) -> pa.Table:
    """A row for each cell that any release occupies, with a column of shares for each key of `weights`."""
    tables = []
    for grid in (main_grid // 2, main_grid, main_grid * 2):
        shares = {
            name: np.histogram2d(positions[:, 0], positions[:, 1], bins=grid, weights=weight)[0]
            for name, weight in weights.items()
        }
        x, y = np.nonzero(np.sum(list(shares.values()), axis=0))
        cells = {"grid": np.full(len(x), grid), "is_main_grid": np.full(len(x), grid == main_grid)}
        tables.append(pa.table(cells | {"cell_x": x, "cell_y": y} | {name: s[x, y] for name, s in shares.items()}))
    return pa.concat_tables(tables)
