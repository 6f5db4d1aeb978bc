"""Find where the depth lies on the picture, from the edges that the two share. It takes no pose."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from gamerec_platform.model.repair import Place
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.tracks import THUMBNAIL_SIZE

Flips = tuple[int, ...]
FLIPS = {
    (0,): ("depth_upside_down", "The depth is upside down", "flip it from top to bottom"),
    (1,): ("depth_mirrored", "The depth is mirrored from left to right", "flip it from left to right"),
    (0, 1): ("depth_upside_down", "The depth is turned by 180°", "turn it back"),
}
BOTH_SIDES = [(scale, scale) for scale in np.geomspace(1 / 2, 2, 25)]
ONE_SIDE = [pair for scale in np.geomspace(2 / 3, 3 / 2, 10) for pair in ((scale, 1), (1, scale))]


class EdgeFit(NamedTuple):
    agreement: float  # The cosine between the two sets of edges.
    sigmas: float  # How far it stands out from that at all other shifts.
    flips: Flips
    place: Place


@dataclass(frozen=True)
class Edges:
    """Each still's own edges: what all stills share, such as a HUD, and smooth shading are taken out."""

    pictures: np.ndarray  # as spectra, of unit length together
    depths: np.ndarray

    @classmethod
    def of(cls, pictures: np.ndarray, depths: np.ndarray) -> "Edges":
        from scipy import fft, ndimage

        own = (each - each.mean(axis=0) for each in (pictures, depths))
        pictures, depths = (each - ndimage.uniform_filter(each, (1, 9, 9)) for each in own)
        return cls(fft.rfft2(pictures / (np.linalg.norm(pictures) + 1e-9)).conj(), depths)

    def by_shift(self, flips: Flips, place: Place) -> np.ndarray:
        """The agreement for each further shift of the depth, with none at the first row and column."""
        from scipy import fft

        across, down = (_resampling(size, place.source(size, axis)) for axis, size in enumerate(THUMBNAIL_SIZE))
        moved = down @ np.flip(self.depths, tuple(axis + 1 for axis in flips)) @ across.T
        return fft.irfft2((self.pictures * fft.rfft2(moved)).sum(axis=0)) / (np.linalg.norm(moved) + 1e-9)

    def at_best_shift(self, flips: Flips, scales: tuple[float, float]) -> EdgeFit:
        found = self.by_shift(flips, Place(*scales))
        row, column = np.unravel_index(found.argmax(), found.shape)
        peak = np.array([_peak(found[row], int(column)), _peak(found[:, column], int(row))]) / THUMBNAIL_SIZE
        shifts = ((peak + 0.5) % 1 - 0.5) * scales
        place = Place(*np.round([*scales, *shifts], 4).tolist())
        return EdgeFit(float(found.max()), float(found.max() / (found.std() + 1e-9)), flips, place)


def _resampling(size: int, sources: np.ndarray) -> np.ndarray:
    """The matrix that takes values at these places, by linear interpolation."""
    return (1 - np.abs(sources[:, None] - np.arange(size))).clip(0).astype(np.float32)


def _peak(values: np.ndarray, at: int) -> float:
    before, here, after = values.take([at - 1, at, at + 1], mode="wrap")
    return at + float((before - after) / min(2 * (before - 2 * here + after), -1e-9))


def better_place(edges: Edges, flips: Flips, place: Place, options: Options) -> EdgeFit | None:
    """Where the depth clearly fits better than with these flips at this place, if anywhere."""
    from scipy.optimize import minimize

    def is_near(match: EdgeFit) -> bool:
        off = (match.place.source(size, axis) - place.source(size, axis) for axis, size in enumerate(THUMBNAIL_SIZE))
        return match.flips == flips and max(np.sqrt(np.mean(each**2)) for each in off) <= options.place_within_px

    def refined(start: EdgeFit) -> EdgeFit:
        simplex = np.array(start.place[:2]) * [[1, 1], [1.03, 1], [1, 1.03]]
        settings = {"initial_simplex": simplex, "xatol": 0.005, "fatol": 1, "maxfev": 30}
        found = minimize(
            lambda scales: -edges.at_best_shift(start.flips, scales).agreement,
            simplex[0],
            (),
            "Nelder-Mead",
            options=settings,
        )
        return edges.at_best_shift(start.flips, found.x)

    own = refined(edges.at_best_shift(flips, place[:2]))
    if is_near(own) and own.sigmas >= 2 * options.place_sigmas:
        return None
    others = [*product([()], BOTH_SIDES + ONE_SIDE), *product(FLIPS, [(1, 1)])]
    best = refined(max(own, *(edges.at_best_shift(*each) for each in others)))
    # Edges that mostly run one way fix the place only loosely, so a plain flip is preferred while it fits at all.
    flipped = best._replace(place=Place(), agreement=edges.by_shift(best.flips, Place())[0, 0])
    if best.flips != flips and options.place_gain * flipped.agreement > best.agreement:
        best = flipped
    gain = options.place_gain if best.flips == flips else options.curve_gain
    # A fault holds throughout, and a chance match with one wall does not.
    halves = (
        Edges(*half) for half in zip(np.array_split(edges.pictures, 2), np.array_split(edges.depths, 2), strict=True)
    )
    is_better = all(
        half.by_shift(best.flips, best.place)[0, 0] > gain * max(half.by_shift(flips, place)[0, 0], 0)
        for half in halves
    )
    return best if is_better and best.sigmas >= options.place_sigmas and not is_near(best) else None


def described(match: EdgeFit) -> tuple[str, str, str]:
    """Its cause, what is wrong, and what mends it."""
    if match.place == Place():
        return FLIPS[match.flips]
    scale_x, scale_y, shift_x, shift_y = match.place
    words = (
        f"The picture shows a part of the depth map that is {scale_x:.0%} as wide and {scale_y:.0%} as high as the "
        f"map, with its middle {shift_x:+.1%} to the right and {shift_y:+.1%} down"
    )
    if match.flips:
        words = f"{FLIPS[match.flips][1]}. {words}"
    return "depth_place", words, "crop or pad the depth to that part, so that it covers what the picture does"
