"""Find the reading of depth, pose and lens that explains the tracks best, and say what it differs in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.reprojection import RATIOS, STEADY_ZOOMS, Blocks, Camera, Pairs, Rays, errors, limits

ANGLES = ("yaw", "pitch", "roll")
GUESSED_TRANSFORM = 3
MOST_REFINED = 5  # So many of the likeliest rivals get a scale of their own.
MOST_CHANGES = 4
FAR_RATIOS = 3.0 ** np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])  # The nearer ones come first, and win a tie.
ALIKE = 1.01  # misses that differ by less are a tie


class Rival(NamedTuple):
    camera: Camera
    cause: str | None = None  # None where the files are not at fault
    words: str = ""
    fix: str = ""  # What the supplier should do.

    @property
    def stream(self) -> str:
        """The lens counts with the pose."""
        return "depth" if (self.cause or "").startswith("depth") else "pose"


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
    explained_share: float = 0  # of the blocks that decide

    @property
    def causes(self) -> list[str]:
        return [change.cause for change in self.changes if change.cause]


def rivals(camera: Camera, has_depth: bool) -> Iterator[Rival]:
    """The plainer ones come first, and win a tie."""
    yield Rival(replace(camera, is_sheared=True))
    if has_depth and camera.encoding:
        words = "The depth is inverse, so that near is large"
        yield Rival(camera.corrected(depth_is_inverse=True), "depth_inverse", words, "save its reciprocal")
        words = "The depth is the length of each ray, and not the distance along the optical axis"
        fix = "multiply each value by the cosine of its ray's angle to that axis"
        yield Rival(camera.corrected(depth_is_ray_length=True), "depth_ray_length", words, fix)
    for which, names in (((0, 1, 2), "yaw, pitch and roll are"), ((0,), "yaw is"), ((1, 2), "pitch and roll are")):
        words = f"The pose's {names} in radians, and not in degrees"
        yield Rival(camera.corrected(radians=which), "radians", words, "multiply by 180 / π")
    for axes in _signed_orders():
        is_swap, fix = min(axes) > 0, "correct the log, or the axes that it declares"
        if (is_swap or np.array_equal(np.abs(axes), (1, 2, 3))) and axes != (1, 2, 3):
            words = f"In the pose's rotation, {_described(axes, ANGLES)}"
            yield Rival(camera.corrected(angle_axes=axes), "angle_axes" if is_swap else "angle_sign", words, fix)
        if order := _described(axes, ("x", "y", "z")):
            yield Rival(camera.corrected(position_axes=axes), "position_axes", f"In the pose's position, {order}", fix)


def curves(camera: Camera) -> Iterator[Rival]:
    if encoding := camera.encoding:
        cause = None if encoding.transform == GUESSED_TRANSFORM else "depth_curve"
        for k in np.geomspace(1 / 256, 256, 9) * (camera.correction.depth_k or encoding.k):
            words = f"The depth's codes follow a curve with a K of about {k:.3g}, and not {encoding.k:.6g}"
            yield Rival(camera.corrected(depth_k=float(k)), cause, words, "declare the curve that the encoder used")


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
        self.options = pairs.options
        chosen = moving[np.linspace(0, len(moving) - 1, min(len(moving), self.options.sample_blocks)).astype(int)]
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

        def curves(ratios: np.ndarray) -> np.ndarray:
            by = ratios[:, None].astype(np.float32)
            return np.log(self.pairs.typical(rays.misses(least / by, most / by)))[self.pairs.has_depth]

        # Near things that move on their own can put the first guess far out, so a wide search comes first.
        step = float(FAR_RATIOS[curves(FAR_RATIOS).mean(axis=0).round(2).argmin()])
        rough, ((best, error), is_clear) = rough * step, _lowest(curves(step * RATIOS), self.options)
        camera = camera.corrected(depth_scale=rough * best)
        if not is_clear and abs(np.log(rough * best)) > np.log(
            self.options.unit_factor
        ):  # a wrong unit needs no precision
            is_clear = is_better(
                self.costs(camera), self.costs(camera.corrected(depth_scale=1)), self.options.curve_gain, self.options
            )
        return camera, Ratio(rough * best, rough * error) if is_clear else None

    def focal_curves(self, camera: Camera) -> np.ndarray:
        """(blocks, RATIOS). Travel alone moves the picture as much for a longer lens as for a nearer scene."""
        return np.log(errors(self.pairs.with_depth(False), self.poses, camera.corrected(focal_ratio=1), STEADY_ZOOMS))

    def at_usual_lens(self, camera: Camera) -> tuple[Ratio | None, "Sample"]:
        """The focal ratio nearest to 1 that holds for a fair share; and the sample less the blocks of any other."""
        curves = self.focal_curves(camera)
        own, lowest = np.log(RATIOS[curves.argmin(axis=1)]), curves.min(axis=1)
        apart = np.abs(np.log(RATIOS) - own[:, None]) > 2 * np.log(self.options.focal_within)
        is_telling = np.where(apart, curves, np.inf).min(axis=1) - lowest > 2 * np.log(self.options.clear_gain)
        is_telling &= np.exp(lowest) < limits(self.pairs, camera)[0]
        alike = (np.abs(own - own[:, None]) <= np.log(self.options.focal_within)) & is_telling & is_telling[:, None]
        usual = np.flatnonzero(alike.sum(axis=1) >= max(2, self.options.lens_share * is_telling.sum()))
        if not len(usual):
            return None, self
        nearest = alike[usual[np.abs(own[usual]).argmin()]]
        is_plain = np.abs(own - np.median(own[nearest])) <= 2 * np.log(self.options.focal_within)
        ratio, is_clear = _lowest(curves[is_telling & is_plain], self.options)
        kept = is_plain | ~is_telling
        return ratio if is_clear else None, Sample(self.pairs[kept], self.poses[kept])

    def reshaped(self, camera: Camera) -> Iterator[Rival]:
        """The lens that fits best with all four of its numbers free, if its shape is not the declared one."""
        from scipy.optimize import minimize

        camera, now, options = self.scaled(camera)[0], camera.correction, self.options
        bounds = self.pairs.nearness(camera)[:, :, None]

        def with_lens(focal: float, aspect: float, right: float, down: float) -> Camera:
            return camera.corrected(focal_ratio=focal, aspect_ratio=aspect, centre_shift=(right, down))

        def cost(values: np.ndarray) -> float:
            rays = Rays.of(self.pairs, self.poses, with_lens(*values[:4]))
            return np.log(self.pairs.typical(rays.misses(*bounds * float(values[4])))).mean()

        start = np.array([now.focal_ratio, now.aspect_ratio, *now.centre_shift, 1])
        simplex = start + np.vstack([np.zeros(5), np.diag([0.1, 0.1, 0.05, 0.05, 0.1])])
        found = minimize(
            cost, start, (), "Nelder-Mead", options={"initial_simplex": simplex, "xatol": 0.003, "maxfev": 250}
        )
        focal, aspect, right, down = found.x[:4].round(3).tolist()
        is_off_centre = np.abs(np.subtract((right, down), now.centre_shift)).max() > options.centre_within
        if is_off_centre or not 1 / options.focal_within < aspect / now.aspect_ratio < options.focal_within:
            factors = {"fx": focal, "fy": focal * aspect}
            steps = [f"multiply {name} by {by:.2f}" for name, by in factors.items() if not 1 / ALIKE < by < ALIKE]
            if is_off_centre:
                steps.append(f"move cx by {right:+.1%} of the width and cy by {down:+.1%} of the height")
            fix = ", and ".join(steps)
            words = f"The lens has another {'principal point' if is_off_centre else 'ratio of fy to fx'} than declared"
            yield Rival(with_lens(focal, aspect, right, down), "lens_shape", words, fix)


def _lowest(curves: np.ndarray, options: Options) -> tuple[Ratio, bool]:
    """The ratio of least mean cost, with its error by resampling the blocks; and whether the costs single it out."""
    draws = np.random.default_rng(0).multinomial(len(curves), np.full(len(curves), 1 / len(curves)), 100)
    means = np.vstack([curves.mean(axis=0), draws @ curves / len(curves)])
    at = means.argmin(axis=1).clip(1, len(RATIOS) - 2)
    before, here, after = (means[np.arange(len(at)), at + step] for step in (-1, 0, 1))
    between = ((before - after) / (2 * (before - 2 * here + after)).clip(1e-9)).clip(-1, 1)
    best, *resampled = np.interp(at + between, np.arange(len(RATIOS)), RATIOS).tolist()
    others = np.abs(np.log(RATIOS / best) - np.log(options.scale_within) * np.array([[-1], [1]])).argmin(axis=1)
    lenient = replace(options, sure_sigmas=options.likely_sigmas)
    is_clear = all(is_better(curves[:, at[0]], curves[:, other], options.clear_gain, lenient) for other in others)
    return Ratio(best, float(np.std(resampled))), is_clear


def is_better(costs: np.ndarray, than: np.ndarray, by: float, options: Options) -> bool:
    gains = than - costs
    surely = options.sure_sigmas * gains.std() / np.sqrt(len(gains))
    return bool(len(gains) >= options.min_blocks and gains.mean() > max(np.log(by), surely))


def fit(pairs: Pairs, poses: np.ndarray, declared: Camera, is_lens_declared: bool) -> Geometry:
    """Take the best rival for as long as one is clearly better. If the result still fails, none is the cause."""
    whole, options = Sample(pairs, poses), pairs.options
    if len(whole.pairs) < options.min_blocks:
        return Geometry(declared)
    camera, changes, is_lens_in_doubt = declared, list[Rival](), False
    while len(changes) < MOST_CHANGES and (rival := _best_rival(whole, camera, is_lens_declared)):
        if rival.cause == "lens_shape":
            # A lens that fits clearly better, and is not shown to be the true one, leaves both in doubt.
            is_lens_in_doubt = not _is_true_lens(whole, whole.scaled(rival.camera)[0], whole.scaled(camera)[0])
            if is_lens_in_doubt:
                break
            # It has a focal length of its own.
            changes = [change for change in changes if change.cause not in ("focal_length", "lens_shape")]
        camera = rival.camera
        changes.append(rival)
    focal, sample = whole.at_usual_lens(camera)
    camera, scale = sample.scaled(camera)
    plain = replace(declared, is_sheared=camera.is_sheared)
    if not is_lens_declared:
        plain = plain.corrected(focal_ratio=camera.correction.focal_ratio)
    plain = sample.scaled(plain)[0] if changes else camera
    miss, has_depth = float(np.exp(np.median(sample.costs(plain)))), bool(sample.pairs.has_depth.any())
    explained, failing, zoomed, _ = (flags.sum() for flags in Blocks.of(whole.pairs, whole.poses, camera))
    is_explained = explained >= max(options.explained_share * (explained + failing), options.min_blocks)
    # Where no one focal length was singled out, the declared one must hold for most of the motion.
    is_explained &= bool(focal) or explained >= options.explained_share * (explained + zoomed)
    if focal and is_lens_declared:  # Poor tracks may pass a lens that lies far from their own best fit.
        is_lens_in_doubt |= abs(np.log(focal.value / camera.correction.focal_ratio)) > np.log(options.focal_within)
    if is_lens_in_doubt or not is_explained:
        return Geometry(plain, reprojection_px=miss, has_depth=has_depth)
    return Geometry(camera, tuple(changes), focal, scale, miss, True, has_depth, explained / (explained + failing))


def _best_rival(whole: Sample, camera: Camera, is_lens_declared: bool) -> Rival | None:
    (focal, sample), options = whole.at_usual_lens(camera), whole.options
    has_depth, now = bool(sample.pairs.has_depth.any()), sample.costs(sample.scaled(camera)[0])
    conventions, within = list(rivals(camera, has_depth)), options.focal_within if is_lens_declared else ALIKE
    if focal and not 1 / within < focal.value / camera.correction.focal_ratio < within:
        words = f"The focal length is {focal.value:.2f} ± {focal.error:.1g} times the declared one"
        named = ("focal_length", words, f"multiply the declared focal length by {focal.value:.2f}")
        conventions.append(Rival(camera.corrected(focal_ratio=focal.value), *(named if is_lens_declared else ())))

    def best_of(tried: list[Rival], by: float) -> Rival | None:
        rough = np.array([sample.costs(sample.roughly_scaled(rival.camera)).mean() for rival in tried])
        lowest, best = np.inf, None
        for rival in (tried[place] for place in np.sort(np.argsort(rough.round(2), kind="stable")[:MOST_REFINED])):
            scaled, scale = sample.scaled(rival.camera)
            costs = sample.costs(scaled)
            # A change that is not reported is free. One of the depth explains nothing if any scale would do.
            is_gain = is_better(costs, now, by, options) if rival.words else costs.mean() < now.mean() - np.log(ALIKE)
            if is_gain and (scale or rival.stream != "depth") and costs.mean() < lowest - np.log(ALIKE):
                lowest, best = costs.mean(), rival
        return best

    found = best_of(conventions, options.clear_gain)
    if not found and has_depth and camera.encoding:
        is_guessed = camera.encoding.transform == GUESSED_TRANSFORM
        found = best_of(list(curves(camera)), options.clear_gain if is_guessed else options.curve_gain)
    if not found and is_lens_declared:
        found = best_of(list(sample.reshaped(camera)), options.clear_gain)
    return found


def _is_true_lens(whole: Sample, fitted: Camera, declared: Camera) -> bool:
    """Four free numbers can lessen any misfit. They must leave only the tracker's noise, or end a run of failures."""
    is_clean = np.median(whole.costs(fitted)) < np.log(whole.options.miss_ratio * tuning.TRACK_NOISE_PX)
    before, after = (Blocks.of(whole.pairs, whole.poses, each).failing.sum() for each in (declared, fitted))
    return bool(is_clean or before - after > whole.options.most_objections)


def describe(
    geometry: Geometry, claims_metres: bool, applied: float, options: Options
) -> Iterator[tuple[tuple[str, ...], str | None, Finding]]:
    """Each finding, with the streams that it blames and its cause. `applied` is the scale that a repair gave."""
    for change in geometry.changes:
        if change.cause:
            message = f"{change.words}. Once that is undone, it agrees with the picture.{TO_MEND}{change.fix}."
            yield (change.stream,), change.cause, Finding("error", Code.GEOMETRY_WRONG, message)
        elif change.words:
            message = f"{change.words}, which was our guess. The audit used it."
            yield (), None, Finding("info", Code.DEPTH_CURVE_FITTED, message)
    if claims_metres and (scale := geometry.depth_scale) and not geometry.camera.correction.loses_scale:
        factor = max(scale.value / applied, applied / scale.value)
        message = (
            "Depth and pose both claim metres, and they agree only if the depth is multiplied by "
            f"{scale.value:.3g} ± {scale.error:.1g}"
        )
        if factor > options.unit_factor:
            message += f", or the positions are divided by it.{TO_MEND}convert whichever of the two is in a wrong unit."
            yield ("depth", "pose"), "scale", Finding("error", Code.GEOMETRY_WRONG, message)
        elif factor > options.scale_within:
            yield (), None, Finding("warning", Code.DEPTH_SCALE_DIFFERS, f"{message}. The depth counts as relative.")
