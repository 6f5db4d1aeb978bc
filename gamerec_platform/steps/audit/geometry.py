"""Find the reading of depth, pose and lens that explains the tracks best, and say what it differs in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.reprojection import RATIOS, STEADY_ZOOMS, Blocks, Camera, Pairs, Rays, errors, limits

ANGLES = ("yaw", "pitch", "roll")
GUESSED_TRANSFORM = 3
MOST_REFINED = 5
ALIKE = 1.01  # misses that differ by less are a tie


class Rival(NamedTuple):
    camera: Camera
    cause: str | None = None  # None where the files are not at fault
    words: str = ""

    @property
    def stream(self) -> str:
        return stream_at_fault(self.cause or "")


def stream_at_fault(cause: str) -> str:
    """The lens counts with the pose, and a disagreement in scale against the depth."""
    return "depth" if cause.startswith("depth") or cause == "scale" else "pose"


class Ratio(NamedTuple):
    value: float
    error: float  # one standard error


@dataclass(frozen=True)
class Geometry:
    camera: Camera  # as it explains the tracks best
    changes: tuple[Rival, ...] = ()
    focal_ratio: Ratio | None = None
    depth_scale: Ratio | None = None
    reprojection_px: float | None = None  # of the declared reading at its best scale, in pixels of the tracks
    is_explained: bool = False
    has_depth: bool = False  # it took part

    @property
    def causes(self) -> list[str]:
        return [change.cause for change in self.changes if change.cause]


def rivals(camera: Camera, has_depth: bool) -> Iterator[Rival]:
    """The plainer ones come first, and win a tie."""
    yield Rival(replace(camera, is_sheared=True))
    if has_depth and camera.encoding:
        yield Rival(camera.corrected(depth_flips=(0,)), "depth_upside_down", "The depth is upside down")
        yield Rival(camera.corrected(depth_flips=(1,)), "depth_mirrored", "The depth is mirrored from left to right")
        yield Rival(camera.corrected(depth_flips=(0, 1)), "depth_upside_down", "The depth is turned by 180°")
        yield Rival(
            camera.corrected(depth_is_inverse=True), "depth_inverse", "The depth is inverse, so that near is large"
        )
        words = "The depth is the length of each ray, and not the distance along the optical axis"
        yield Rival(camera.corrected(depth_is_ray_length=True), "depth_ray_length", words)
    for which in ((0, 1, 2), (0,), (1, 2)):
        words = f"The pose's {', '.join(ANGLES[axis] for axis in which)} are in radians, and not in degrees"
        yield Rival(camera.corrected(radians=which), "radians", words.replace(" are ", " is ", len(which) == 1))
    for axes in _signed_orders():
        if order := _described(axes, ANGLES) if np.array_equal(np.abs(axes), (1, 2, 3)) or min(axes) > 0 else "":
            cause = "angle_axes" if min(axes) > 0 else "angle_sign"
            yield Rival(camera.corrected(angle_axes=axes), cause, f"In the pose's rotation, {order}")
        if order := _described(axes, ("x", "y", "z")):
            yield Rival(camera.corrected(position_axes=axes), "position_axes", f"In the pose's position, {order}")


def curves(camera: Camera) -> Iterator[Rival]:
    if encoding := camera.encoding:
        cause = None if encoding.transform == GUESSED_TRANSFORM else "depth_curve"
        for k in np.geomspace(1 / 256, 256, 9) * (camera.correction.depth_k or encoding.k):
            words = f"The depth's codes follow a curve with a K of about {k:.3g}, and not {encoding.k:.6g}"
            yield Rival(camera.corrected(depth_k=float(k)), cause, words)


def _signed_orders() -> list[tuple[int, ...]]:
    orders = (
        tuple(np.multiply(*pair).tolist()) for pair in product(permutations((1, 2, 3)), product((1, -1), repeat=3))
    )
    return sorted(orders, key=lambda axes: np.not_equal(axes, (1, 2, 3)).sum())


def _described(axes: tuple[int, ...], names: tuple[str, ...]) -> str:
    return " and ".join(
        f"{name} has the wrong sign"
        if axis == -own
        else f"{name} is logged as {'−' * (axis < 0)}{names[abs(axis) - 1]}"
        for own, (name, axis) in enumerate(zip(names, axes, strict=True), start=1)
        if axis != own
    )


class Sample:
    """Blocks in which the camera moves, spread over the session, each with its two poses."""

    def __init__(self, pairs: Pairs, poses: np.ndarray) -> None:
        moving = np.flatnonzero((pairs.flow > 0) & pairs.is_clear & np.isfinite(poses).all(axis=(1, 2, 3)))
        chosen = moving[np.linspace(0, len(moving) - 1, min(len(moving), tuning.SAMPLE_BLOCKS)).astype(int)]
        self.pairs, self.poses = pairs[chosen], poses[chosen]

    def costs(self, camera: Camera) -> np.ndarray:
        return np.log(errors(self.pairs, self.poses, camera)[:, 0])

    def roughly_scaled(self, camera: Camera) -> Camera:
        """By the points that the travel moves most."""
        camera = camera.corrected(depth_scale=None)
        declared, rays = self.pairs.nearness(camera).mean(axis=0), Rays.of(self.pairs, self.poses, camera)
        known = self.pairs.used & np.isfinite(declared) & (declared > 0)
        parallax = np.hypot(*rays.slide)[:, 0][known] * declared[known]
        if not parallax.any():
            return camera
        ratios = (rays.nearness[:, 0][known] / declared[known])[parallax >= np.median(parallax[parallax > 0])]
        return camera.corrected(depth_scale=float(1 / max(np.median(np.abs(ratios)), 1e-9)))

    def scaled(self, camera: Camera) -> tuple[Camera, Ratio | None]:
        camera = self.roughly_scaled(camera)
        if (rough := camera.correction.depth_scale) is None:
            return camera, None
        rays, (least, most) = Rays.of(self.pairs, self.poses, camera), self.pairs.nearness(camera)[:, :, None]
        ratios = RATIOS[:, None].astype(np.float32)
        curves = np.log(self.pairs.typical(rays.misses(least / ratios, most / ratios)))
        (best, error), is_clear = _lowest(curves[self.pairs.has_depth])
        camera = camera.corrected(depth_scale=rough * best)
        if not is_clear and abs(np.log(rough * best)) > np.log(tuning.UNIT_FACTOR):  # a wrong unit needs no precision
            is_clear = is_better(self.costs(camera), self.costs(camera.corrected(depth_scale=1)), tuning.CURVE_GAIN)
        return camera, Ratio(rough * best, rough * error) if is_clear else None

    def focal_curves(self, camera: Camera) -> np.ndarray:
        """(blocks, RATIOS). Travel alone moves the picture as much for a longer lens as for a nearer scene."""
        return np.log(errors(self.pairs.with_depth(False), self.poses, camera.corrected(focal_ratio=1), STEADY_ZOOMS))

    def at_usual_lens(self, camera: Camera) -> tuple[Ratio | None, "Sample"]:
        """The focal ratio nearest to 1 that holds for a fair share; and the sample less the blocks of any other."""
        curves = self.focal_curves(camera)
        own, lowest = np.log(RATIOS[curves.argmin(axis=1)]), curves.min(axis=1)
        apart = np.abs(np.log(RATIOS) - own[:, None]) > 2 * np.log(tuning.FOCAL_WITHIN)
        is_telling = np.where(apart, curves, np.inf).min(axis=1) - lowest > 2 * np.log(tuning.CLEAR_GAIN)
        is_telling &= np.exp(lowest) < limits(self.pairs, camera)[0]
        alike = (np.abs(own - own[:, None]) <= np.log(tuning.FOCAL_WITHIN)) & is_telling & is_telling[:, None]
        usual = np.flatnonzero(alike.sum(axis=1) >= max(2, tuning.LENS_SHARE * is_telling.sum()))
        if not len(usual):
            return None, self
        nearest = alike[usual[np.abs(own[usual]).argmin()]]
        is_plain = np.abs(own - np.median(own[nearest])) <= 2 * np.log(tuning.FOCAL_WITHIN)
        ratio, is_clear = _lowest(curves[is_telling & is_plain])
        kept = is_plain | ~is_telling
        return ratio if is_clear else None, Sample(self.pairs[kept], self.poses[kept])


def _lowest(curves: np.ndarray) -> tuple[Ratio, bool]:
    """The ratio of least mean cost, with its error by resampling the blocks; and whether the costs single it out."""
    draws = np.random.default_rng(0).multinomial(len(curves), np.full(len(curves), 1 / len(curves)), 100)
    means = np.vstack([curves.mean(axis=0), draws @ curves / len(curves)])
    at = means.argmin(axis=1).clip(1, len(RATIOS) - 2)
    before, here, after = (means[np.arange(len(at)), at + step] for step in (-1, 0, 1))
    between = ((before - after) / (2 * (before - 2 * here + after)).clip(1e-9)).clip(-1, 1)
    best, *resampled = np.interp(at + between, np.arange(len(RATIOS)), RATIOS).tolist()
    others = np.abs(np.log(RATIOS / best) - np.log(tuning.SCALE_WITHIN) * np.array([[-1], [1]])).argmin(axis=1)
    is_clear = all(
        is_better(curves[:, at[0]], curves[:, other], tuning.CLEAR_GAIN, tuning.LIKELY_SIGMAS) for other in others
    )
    return Ratio(best, float(np.std(resampled))), is_clear


def is_better(costs: np.ndarray, than: np.ndarray, by: float, sigmas: float = tuning.SURE_SIGMAS) -> bool:
    gains = than - costs
    surely = sigmas * gains.std() / np.sqrt(len(gains))
    return bool(len(gains) >= tuning.MIN_BLOCKS and gains.mean() > max(np.log(by), surely))


def fit(pairs: Pairs, poses: np.ndarray, declared: Camera, is_lens_declared: bool) -> Geometry:
    """Take the best rival for as long as one is clearly better. If the result still fails, none is the cause."""
    whole = Sample(pairs, poses)
    if len(whole.pairs) < tuning.MIN_BLOCKS:
        return Geometry(declared)
    camera, changes = declared, list[Rival]()
    while len(changes) < 4 and (rival := _best_rival(whole, camera, is_lens_declared)):
        camera = rival.camera
        changes.append(rival)
    focal, sample = whole.at_usual_lens(camera)
    camera, scale = sample.scaled(camera)
    plain = replace(declared, is_sheared=camera.is_sheared)
    if not is_lens_declared:
        plain = plain.corrected(focal_ratio=camera.correction.focal_ratio)
    plain = sample.scaled(plain)[0] if changes else camera
    miss, has_depth = float(np.exp(np.median(sample.costs(plain)))), bool(sample.pairs.has_depth.any())
    blocks = Blocks.of(whole.pairs, whole.poses, camera)
    is_other_lens = not focal and blocks.zoomed.sum() > tuning.HALF * blocks.explained.sum()
    if is_other_lens or blocks.explained_share < tuning.MOST or blocks.explained.sum() < tuning.MIN_BLOCKS:
        return Geometry(plain, reprojection_px=miss, has_depth=has_depth)
    return Geometry(camera, tuple(changes), focal, scale, miss, True, has_depth)


def _best_rival(whole: Sample, camera: Camera, is_lens_declared: bool) -> Rival | None:
    focal, sample = whole.at_usual_lens(camera)
    has_depth, now = bool(sample.pairs.has_depth.any()), sample.costs(sample.scaled(camera)[0])
    options = list(rivals(camera, has_depth))
    if focal and abs(np.log(focal.value / camera.correction.focal_ratio)) > np.log(
        tuning.FOCAL_WITHIN if is_lens_declared else ALIKE
    ):
        words = f"The focal length is {focal.value:.2f} ± {focal.error:.1g} times the declared one"
        named = ("focal_length", words) if is_lens_declared else ()
        options.append(Rival(camera.corrected(focal_ratio=focal.value), *named))

    def best_of(options: list[Rival], by: float) -> Rival | None:
        rough = np.array([sample.costs(sample.roughly_scaled(option.camera)).mean() for option in options])
        lowest, best = np.inf, None
        for place in np.sort(np.argsort(rough.round(2), kind="stable")[:MOST_REFINED]):
            costs = sample.costs(sample.scaled(options[place].camera)[0])
            needed = (
                (by, tuning.SURE_SIGMAS) if options[place].words else (ALIKE, 0)
            )  # one that is not reported is free
            if is_better(costs, now, *needed) and costs.mean() < lowest - np.log(ALIKE):
                lowest, best = costs.mean(), options[place]
        return best

    found = best_of(options, tuning.CLEAR_GAIN)
    if found or not (has_depth and camera.encoding):
        return found
    return best_of(
        list(curves(camera)), tuning.CLEAR_GAIN if camera.encoding.transform == GUESSED_TRANSFORM else tuning.CURVE_GAIN
    )


def describe(geometry: Geometry, claims_metres: bool, applied: float) -> Iterator[tuple[str | None, Finding]]:
    """Each finding with its cause. `claims_metres` is of both depth and pose, and `applied` is a repair's scale."""
    for _, cause, words in geometry.changes:
        if cause:
            yield (
                cause,
                Finding("error", Code.GEOMETRY_WRONG, f"{words}. Once corrected, it agrees with the picture."),
            )
        elif words:
            yield None, Finding("info", Code.DEPTH_CURVE_FITTED, f"{words}, which was our guess. The audit used it.")
    if claims_metres and (scale := geometry.depth_scale) and not geometry.camera.correction.depth_is_inverse:
        factor = max(scale.value / applied, applied / scale.value)
        message = (
            "Depth and pose both claim metres, and they agree only if the depth is multiplied by "
            f"{scale.value:.3g} ± {scale.error:.1g}."
        )
        if factor > tuning.UNIT_FACTOR:
            yield "scale", Finding("error", Code.GEOMETRY_WRONG, f"{message} One of them is in a wrong unit.")
        elif factor > tuning.SCALE_WITHIN:
            yield None, Finding("warning", Code.DEPTH_SCALE_DIFFERS, f"{message} The depth counts as relative.")
