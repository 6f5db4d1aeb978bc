"""The Vendi score of a set of frames, and of that set without some of them."""

from functools import cached_property

import numpy as np

# Gauss-Legendre points u on (0, 1), stretched to s = (u / (1 − u))³ so that they span a kernel's eigenvalues.
_points, _weights = np.polynomial.legendre.leggauss(14)
SHIFTS = ((1 + _points) / (1 - _points)) ** 3
SHIFT_WEIGHTS = _weights * SHIFTS * 6 / (1 - _points**2)

CALL_COST = 20_000_000  # Costs are in operations of a matrix product; even the smallest call takes about this long.


class Diversity:
    """Single precision throughout: it is twice as fast, and moves a score by about a millionth."""

    def __init__(self, embeddings: np.ndarray, kernel_scale: float) -> None:
        self._kernel = np.exp((np.minimum(embeddings @ embeddings.T, 1) - 1) / np.float32(kernel_scale))
        np.fill_diagonal(self._kernel, 1)
        self.score = _vendi_score(self._kernel)

    def drop(self, removed: np.ndarray) -> float:
        """How far the score falls without the rows `removed`, by the cheaper of two ways that agree."""
        sizes = len(self._kernel), len(removed)
        return (
            self.updated_drop(removed) if _update_cost(*sizes) < _rescore_cost(*sizes) else self.rescored_drop(removed)
        )

    def rescored_drop(self, removed: np.ndarray) -> float:
        kept = np.delete(np.arange(len(self._kernel)), removed)
        return self.score - _vendi_score(self._kernel[np.ix_(kept, kept)])

    def updated_drop(self, removed: np.ndarray) -> float:
        """The same drop from the whole kernel's eigenvectors, at a cost that depends on the few rows removed.

        The score of n frames is n·exp(−T / n), where T = Σ λ·log λ over the eigenvalues of their kernel K. Jacobi's
        identity gives det(K_kept + s) = det(K + s)·det(G), with G the removed rows' block of (K + s)⁻¹. And since
        λ·log λ is an integral of log(λ + s), the fall in T is the integral of log det((1 + s)·G) over s > 0.
        """
        values, vectors = self._spectrum
        rows, size = vectors[removed], len(values)
        # (1 + s)·G is close to the identity at a large s, so only the difference is taken in single precision.
        gains = ((1 - values) / (values + SHIFTS[:, None])).astype(np.float32)
        blocks = np.eye(len(rows)) + np.stack([(rows * gain) @ rows.T for gain in gains])
        fall = SHIFT_WEIGHTS @ np.linalg.slogdet(blocks).logabsdet
        kept, total = size - len(rows), size * np.log(size / self.score)
        return float(self.score - kept * np.exp(-(total - fall) / kept))

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        from scipy.linalg import eigh

        values, vectors = eigh(self._kernel, driver="evd", check_finite=False)
        return values.clip(0).astype(np.float64), np.ascontiguousarray(vectors)


def drop_cost(size: int, removed: int) -> float:
    return CALL_COST + min(_update_cost(size, removed), _rescore_cost(size, removed))


def _update_cost(size: int, removed: int) -> float:
    return 2 * len(SHIFTS) * removed**2 * size


def _rescore_cost(size: int, removed: int) -> float:
    return 2.5 * (size - removed) ** 3


def _vendi_score(kernel: np.ndarray) -> float:
    from vendi_score import vendi

    return float(vendi.score_K(kernel))
