"""Order clips so that each adds as much as it can to those before it. docs/clips.md explains the method."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gamerec_platform.build.cores import available_cores
from gamerec_platform.contribution import Vectors, kernel_of

LEAF = 1500  # clips that are compared with each other
MOST_AT_ONCE = 8
ROWS_A_PRODUCT = 256  # So many looks stay in the processor's cache.
SPLIT_SAMPLE, SPLIT_ROUNDS = 2000, 8
NUGGET = 1e-6  # keeps exact copies in the order, at its end


def gains(vectors: Vectors, weights: np.ndarray, kernel_scale: float) -> np.ndarray:
    """For each, the part of it that the ones picked before it do not explain, times its weight."""
    from scipy.linalg.lapack import dpstrf
    from threadpoolctl import threadpool_limits

    found = np.zeros(len(vectors))

    def order_group(rows: np.ndarray) -> None:
        kernel = kernel_of(vectors[rows], kernel_scale).astype(np.float64)
        np.fill_diagonal(kernel, 1 + NUGGET * (2 - kernel.mean(axis=1)))  # the most unusual one goes first
        roots = np.sqrt(weights[rows])
        kernel *= roots
        kernel *= roots[:, None]
        # Cholesky with pivoting always takes the largest remaining variance next, which is that greedy order.
        factor, order, rank, _ = dpstrf(kernel.T, tol=0, lower=True, overwrite_a=True)
        found[rows[order[:rank] - 1]] = np.diag(factor)[:rank] ** 2

    # A group is too small to keep several cores busy, so each core takes groups of its own.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(available_cores(), MOST_AT_ONCE)) as pool:
        list(pool.map(order_group, _leaves(vectors, np.arange(len(vectors)))))
    return found


def _leaves(vectors: Vectors, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of clips that look alike. Halving by their main direction keeps the whole at n log n."""
    if len(rows) <= LEAF:
        yield rows
        return
    sample = vectors[rows[:: 1 + len(rows) // SPLIT_SAMPLE]]
    sample -= sample.mean(axis=0)
    direction = sample[np.vecdot(sample, sample).argmax()]
    for _ in range(SPLIT_ROUNDS):
        direction = (sample @ direction) @ sample
        direction /= np.linalg.norm(direction) + 1e-12
    along = np.concatenate(
        [vectors[part] @ direction for part in np.array_split(rows, 1 + len(rows) // ROWS_A_PRODUCT)]
    )
    order, quarter = np.argsort(along, kind="stable"), len(rows) // 4
    cut = quarter + 1 + np.diff(along[order][quarter:-quarter]).argmax()  # at the widest gap, to part few look-alikes
    for half in np.split(rows[order], [cut]):
        yield from _leaves(vectors, half)


def balanced(order: np.ndarray, lengths: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
    """The group that has the least so far goes next. Each column of `groups` divides those of the one before."""
    for depth in range(len(groups), 0, -1):
        codes = np.zeros(len(order), int)
        for column in groups[:depth]:
            codes = np.unique(codes * (column.max() + 1) + column[order], return_inverse=True)[1]
        by_group = np.argsort(codes, kind="stable")
        before = np.cumsum(own := lengths[order][by_group]) - own
        so_far = np.empty(len(order))
        so_far[by_group] = before - before[np.searchsorted(codes[by_group], codes[by_group])]
        order = order[np.argsort(so_far.round(3), kind="stable")]
    return order


def within(order: np.ndarray, lengths: np.ndarray, budget: float) -> np.ndarray:
    """As many as fit. Shorter ones further down fill what is left."""
    taken = []
    while len(order := order[lengths[order] <= budget + 1e-6]):
        count = np.searchsorted(np.cumsum(lengths[order]), budget + 1e-6, side="right")
        taken.append(order[:count])
        budget, order = budget - lengths[order[:count]].sum(), order[count:]
    return np.concatenate([order, *taken])
