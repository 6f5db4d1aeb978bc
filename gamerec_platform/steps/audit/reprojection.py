"""The one measurement of geometry: how far tracked points lie from where depth, pose and lens put them."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from gamerec_platform.model.recording import MAPPED_DEPTH, DepthEncoding
from gamerec_platform.model.repair import Correction
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.lag.scoring import MAD_TO_SIGMA
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.stored import in_parts
from gamerec_platform.steps.tracks import DEPTH_GRID, TRACK_CELL, TRACK_SIZE, Tracks

CHUNK = 100_000  # points at a time, so that the arrays stay in the cache
RATIOS = np.geomspace(1 / 4, 4, 57)  # tried for a focal length and for a scale
NO_ZOOM, STEADY_ZOOMS = np.ones((1, 2)), np.column_stack([RATIOS, RATIOS])  # in a pair's first and second frame
ANY_ZOOMS = np.stack(np.meshgrid(*[RATIOS[(RATIOS > 0.55) & (RATIOS < 3)]] * 2), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Camera:
    """One reading of the files. Lengths are in pixels of the tracks."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    encoding: DepthEncoding | None
    correction: Correction
    is_sheared: bool = False  # it looks up and down by sliding the picture, as the first 3D engines did

    @property
    def lens(self) -> tuple[np.ndarray, np.ndarray]:
        """The focal lengths and the principal point, as corrected."""
        values = np.array(self.correction.lens(*self.focal, *self.centre, TRACK_SIZE))
        return values[:2], values[2:]

    def corrected(self, **changes: object) -> Self:
        return replace(self, correction=self.correction.model_copy(update=changes))


@dataclass(frozen=True)
class Pairs:
    """For each block, its points in two frames. The depth map is of the first, which may be the later one."""

    frames: np.ndarray  # (blocks, 2)
    points: np.ndarray  # (blocks, 2, points, 2), from the picture's corner; 0 where not used
    used: np.ndarray  # (blocks, points)
    flow: np.ndarray  # how far they typically move; 0 where the camera rests, and NaN where too few were followed
    grids: np.ndarray  # (blocks, rows, columns) depth codes
    has_depth: np.ndarray
    backdrops: np.ndarray  # in each grid, the value that may be a sky, which some games draw at a finite depth
    is_clear: np.ndarray  # the whole picture shows the motion. In the dark, points cling to what stands still
    zooms: np.ndarray  # (blocks, 2): the focal length that is declared for each frame, over the session's
    options: Options

    @classmethod
    def of(
        cls,
        tracks: Tracks,
        depth_lags: np.ndarray,
        is_clear: np.ndarray,
        options: Options,
        encoding: DepthEncoding | None = None,
        focal_scales: np.ndarray | None = None,
    ) -> Self:
        """With a lag, a stored depth map shows some frame inside another block. The pair then starts from there."""
        blocks, last = np.arange(len(tracks)), len(tracks.offsets) - 1
        parts = in_parts(len(blocks))
        ahead, into = np.divmod(-depth_lags, tracks.offsets[-1])
        source = blocks - ahead
        inside = source.clip(0, len(blocks) - 1)
        has_depth = (source == inside) & tracks.has_depth[inside]
        first = np.abs(tracks.offsets - into[:, None]).argmin(axis=1) * has_depth
        alive = tracks.alive
        lasting = (alive >= np.maximum(alive[:, :1] / 2, tuning.MIN_POINTS)).sum(axis=1) - 1
        has_depth &= first <= lasting
        first *= has_depth
        reach = options.pair_steps
        second = np.where(2 * first > lasting, first - reach, np.minimum(first + reach, lasting)).clip(0, last)
        steps = np.column_stack([first, second])
        points = tracks.points(steps) + 0.5
        moved = np.linalg.norm(points[:, 1] - points[:, 0], axis=2)
        points, used, moved = (
            np.nan_to_num(points, copy=False),
            np.isfinite(moved) & (first != second)[:, None],
            np.nan_to_num(moved),
        )
        if encoding and has_depth.any():  # Many engines draw a weapon within centimetres of the eye.
            x, y = np.moveaxis(points[:, 0] * np.divide(DEPTH_GRID, TRACK_SIZE), 2, 0).astype(np.int16)
            own = tracks.grids[inside[:, None], y.clip(0, DEPTH_GRID[1] - 1), x.clip(0, DEPTH_GRID[0] - 1)]
            usual = np.median(encoding.metres(Tracks.codes(tracks.grids[tracks.has_depth, ::5, ::5])))
            used &= ~(has_depth[:, None] & (encoding.metres(Tracks.codes(own)) * options.carried_ratio < usual))
        # What hardly moves while the rest does is an overlay, or travels with the camera.
        brisk = np.take_along_axis(np.sort(-moved * used), used.sum(axis=1, keepdims=True) // 4, axis=1)
        moving = used & (moved > np.maximum(2 * tuning.TRACK_NOISE_PX, -options.slow_share * brisk))
        moves = moving.sum(axis=1) >= tuning.MOVING_SHARE * used.sum(axis=1)
        used = np.where(moves[:, None], moving, used)
        spread = np.concatenate([_spread(points[part, 0], used[part]) for part in parts])
        is_enough = (used.sum(axis=1) >= tuning.MIN_POINTS) & (spread > options.min_spread_px)
        flow = np.where(is_enough, typical(moved, used) * moves, np.nan)
        frames = blocks[:, None] * tracks.offsets[-1] + tracks.offsets[steps]
        zooms = np.ones(frames.shape) if focal_scales is None else focal_scales.take(frames, mode="clip")
        grids = tracks.grids[inside] if ahead.any() else tracks.grids
        backdrops = np.concatenate([_backdrops(grids[part], options.backdrop_share) for part in parts])
        return cls(
            frames, points, used, flow, grids, has_depth, backdrops, is_clear, np.nan_to_num(zooms, nan=1), options
        )

    def __getitem__(self, blocks: np.ndarray | slice) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[blocks] for field in fields(self)[:-1]})

    def __len__(self) -> int:
        return len(self.frames)

    def typical(self, misses: np.ndarray) -> np.ndarray:
        return typical(misses, self.used[:, None])

    def with_depth(self, blocks: np.ndarray | bool) -> Self:
        return replace(self, has_depth=self.has_depth & blocks)

    def nearness(self, camera: Camera) -> np.ndarray:
        """(2, blocks, points): the least and the most inverse depth among the four samples around each point."""
        if len(parts := in_parts(len(self))) > 1:
            return np.concatenate([self[part].nearness(camera) for part in parts], axis=1)
        bounds = np.stack([np.zeros(self.used.shape), np.full(self.used.shape, np.inf)])
        if camera.encoding is None or not self.has_depth.any():
            return bounds.astype(np.float32)
        grids = np.flip(self.grids, tuple(axis + 1 for axis in camera.correction.depth_flips))
        place, (focal, centre) = camera.correction.depth_place, camera.lens
        shares = (self.points[:, 0] / TRACK_SIZE - 0.5) * place[:2] + place[2:] + 0.5
        corner = np.floor(shares * DEPTH_GRID - 0.5).astype(int)
        x, y = (np.clip(corner[..., axis] + np.arange(2)[:, None, None], 0, DEPTH_GRID[axis] - 1) for axis in (0, 1))
        codes = Tracks.codes(grids[np.arange(len(self))[:, None], y[:, None], x]).reshape(4, *self.used.shape)
        slopes = (((self.points[:, 0] - centre) / focal) ** 2).sum(axis=2)
        distances = camera.correction.distances(codes, camera.encoding, slopes)
        near = 1 / (distances * (camera.correction.depth_scale or 1)).clip(1e-9)
        apart = np.abs(codes / Tracks.codes(np.ones(1)) - self.backdrops[:, None])
        is_backdrop = (apart < 1.5).any(axis=0) & (self.backdrops >= 0)[:, None]  # it may straddle two values
        # In a sensor's map, a point without depth may be at any distance, and not just in the sky.
        is_unknown = (codes > camera.encoding.max_valid_code).any(axis=0) & (camera.encoding.transform == MAPPED_DEPTH)
        is_unknown |= (np.abs(shares - 0.5) > 0.5).any(axis=2)
        known = [near.min(axis=0) * ~is_backdrop, near.max(axis=0)]
        return np.where(self.has_depth[:, None] & ~is_unknown, known, bounds).astype(np.float32)

    def poses(self, poses: np.ndarray, lags: np.ndarray) -> np.ndarray:
        """(blocks, lags, 2, 6) for (blocks, lags). NaN beyond the log."""
        rows = self.frames[:, None] + lags[..., None]
        return np.where(((rows >= 0) & (rows < len(poses)))[..., None], poses.take(rows, axis=0, mode="clip"), np.nan)


def _backdrops(grids: np.ndarray, share: float) -> np.ndarray:
    """The furthest value of each that fills a fair part of it, if that is in its further half; else −1."""
    values = np.sort(grids.reshape(len(grids), -1), axis=1, kind="stable")
    part = round(share * values.shape[1])
    is_flat = (values[:, part:] == values[:, :-part])[:, ::-1][:, : values.shape[1] // 2]
    return np.where(is_flat.any(axis=1), values[np.arange(len(values)), -1 - is_flat.argmax(axis=1)].astype(int), -1)


def _spread(points: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The geometric mean of their typical distances from their middle, across and down."""
    own = np.ma.masked_array(points, np.repeat(~used[..., None], 2, axis=2))
    apart = np.ma.median(np.abs(own - np.ma.median(own, axis=1, keepdims=True)), axis=1)
    return MAD_TO_SIGMA * np.sqrt(apart.prod(axis=1).filled(0))


def typical(distances: np.ndarray, used: np.ndarray) -> np.ndarray:
    """A geometric mean over the last axis. Points that move on their own add much the same to it in every reading."""
    logs = np.log(distances * distances + np.float32(tuning.TRACK_NOISE_PX**2))
    return np.exp((logs * used).sum(axis=-1) / (2 * used.sum(axis=-1).clip(1)))


class Rays(NamedTuple):
    """A point of inverse depth n lies (`off` + n × `slide`) / (`ahead` + n × `closer`) pixels from its track."""

    off: tuple[np.ndarray, np.ndarray]
    slide: tuple[np.ndarray, np.ndarray]
    ahead: np.ndarray
    closer: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs, poses: np.ndarray, camera: Camera, zooms: np.ndarray = NO_ZOOM) -> "Rays":
        """Each array is (blocks, readings, points). Readings differ in `poses` or in `zooms`."""
        poses = camera.correction.pose(poses)
        yaw, pitch, roll = np.radians(np.moveaxis(poses[..., 3:], -1, 0)).astype(np.float32)
        shear = np.tan(pitch)[..., None] * camera.is_sheared
        axes = camera_axes(yaw, pitch * (not camera.is_sheared), roll)
        turn = (axes[:, :, 1] @ axes[:, :, 0].mT)[..., None]
        travel = axes[:, :, 1] @ (poses[:, :, 0, :3] - poses[:, :, 1, :3]).astype(np.float32)[..., None]
        focal = ((pairs.zooms[:, None] * zooms)[..., None, None] * camera.lens[0]).astype(np.float32)
        points = (pairs.points - camera.lens[1]).astype(np.float32)[:, :, None]
        (x, u), (y, v) = ([points[:, end, ..., axis] / focal[:, :, end, :, axis] for end in (0, 1)] for axis in (0, 1))
        fx, fy = np.moveaxis(focal[:, :, 1], -1, 0)
        y, v = y - shear[:, :, 0], v - shear[:, :, 1]
        right, down, ahead = (turn[:, :, i, 0] * x + turn[:, :, i, 1] * y + turn[:, :, i, 2] for i in range(3))
        closer = travel[:, :, 2]
        slide = fx * (travel[:, :, 0] - u * closer), fy * (travel[:, :, 1] - v * closer)
        return cls((fx * (right - u * ahead), fy * (down - v * ahead)), slide, ahead, closer)

    @property
    def nearness(self) -> np.ndarray:
        """The inverse depth that brings each point closest."""
        (x, y), (u, v) = self.off, self.slide
        return -(x * u + y * v) / (u * u + v * v + np.float32(1e-12))

    @np.errstate(invalid="ignore")  # A wild reading can overflow, and its miss is then NaN.
    def misses(self, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """In pixels. For a depth that is not known, this is the epipolar error."""
        near = np.minimum(np.maximum(self.nearness, least), most)
        x, y = (off + near * slide for off, slide in zip(self.off, self.slide, strict=True))
        return np.minimum(np.sqrt(x * x + y * y) / (self.ahead + near * self.closer).clip(0.01), TRACK_SIZE[0])


def camera_axes(yaw: np.ndarray, pitch: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """Rows: the camera's right, down and forward in the world."""
    (cy, sy), (cp, sp), (cr, sr) = ((np.cos(angle), np.sin(angle)) for angle in (yaw, pitch, roll))
    right, down = np.stack([sy, -cy, 0 * cy]), np.stack([cy * sp, sy * sp, -cp])
    rows = np.stack([right * cr + down * sr, down * cr - right * sr, np.stack([cy * cp, sy * cp, sp])])
    return np.moveaxis(rows, (0, 1), (-2, -1))


def errors(pairs: Pairs, poses: np.ndarray, camera: Camera, zooms: np.ndarray = NO_ZOOM) -> np.ndarray:
    """(blocks, readings): the typical miss. NaN where there is no pose or too little was tracked."""
    readings, tracked = max(poses.shape[1], len(zooms)), np.flatnonzero(np.isfinite(pairs.flow))
    found = np.full((len(pairs), readings), np.nan, pairs.flow.dtype)
    bounds, size = pairs.nearness(camera)[:, :, None], max(1, CHUNK // (readings * pairs.used.shape[1]))
    for part in (tracked[each] for each in in_parts(len(tracked), size)):
        rays = Rays.of(own := pairs[part], poses[part], camera, zooms)
        found[part] = own.typical(rays.misses(*bounds[:, part]))
    return found


def best_possible(pairs: Pairs, camera: Camera) -> np.ndarray:
    """The typical miss that is left when any camera may move in any way: how good a block's tracks are.

    It is a linear fit of a projection to the points and their depth, and without depth, of a homography.
    """
    least, most = pairs.nearness(camera)
    most = np.where(np.isfinite(most), most, 0)
    usual = np.median(most, axis=1, keepdims=True) + most.mean(axis=1, keepdims=True) + 1e-12
    least, most = ((bound / usual).clip(0, 9) for bound in (least, most))
    (x, y), (u, v) = np.moveaxis((pairs.points - camera.centre) / TRACK_SIZE[0], (1, 3), (0, 1))
    near, none, moved = (least + most) / 2, np.zeros((len(x), 4, x.shape[1])), np.hstack([u - x, v - y])[..., None]
    weights = pairs.used / (1 + 100 * (most - least) ** 2)  # at an object's edge the depth is not known at first
    for _ in range(10):  # reweighting lets go of points that move on their own
        own = np.stack([x, y, near, np.ones_like(x)], axis=1)
        terms = np.block([[own, none], [none, own], [-u[:, None] * own[:, :3], -v[:, None] * own[:, :3]]])
        weighted = terms * np.tile(weights, 2)[:, None]
        fitted = np.linalg.solve(weighted @ terms.mT + 1e-6 * np.eye(11), weighted @ moved)
        slide, closer = (fitted[:, 2] - u * fitted[:, 10], fitted[:, 6] - v * fitted[:, 10]), fitted[:, 10]
        across, down = np.split((terms.mT @ fitted - moved)[..., 0], 2, axis=1)
        off = across - near * slide[0], down - near * slide[1]
        rays = Rays(off, slide, 1 + fitted[:, 8] * x + fitted[:, 9] * y, closer)
        misses, near = rays.misses(least, most) * TRACK_SIZE[0], rays.nearness.clip(least, most)
        weights = pairs.used / (misses**2 + tuning.TRACK_NOISE_PX**2) / (rays.ahead + near * closer).clip(0.05) ** 2
    count = pairs.used.sum(axis=1).clip(6)  # its eleven numbers can fit five points whatever they do
    return tuning.TRACK_NOISE_PX * (typical(misses, pairs.used) / tuning.TRACK_NOISE_PX) ** (count / (count - 5))


def limits(pairs: Pairs, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """For each block, the largest typical miss that explains it, and the least that refutes a reading; or NaN."""
    best, moving = np.full(len(pairs), np.nan), np.flatnonzero(pairs.flow > 0)
    for part in (moving[each] for each in in_parts(len(moving))):
        best[part] = best_possible(pairs[part], camera)
    options = pairs.options
    limit = options.miss_ratio * best + options.miss_share * pairs.flow
    # A homography leaves the parallax that the epipolar error does not.
    limit *= np.where(pairs.has_depth, 1, options.epipolar_share)
    is_sure = (
        pairs.is_clear & (best < options.clean_tracks * pairs.flow) & (pairs.used.sum(axis=1) >= tuning.MIN_POINTS)
    )
    return np.minimum(limit, options.explained_motion * pairs.flow), np.where(is_sure, limit, np.nan)


class Blocks(NamedTuple):
    """What a reading makes of each block. One that is none of these decides nothing."""

    explained: np.ndarray
    failing: np.ndarray
    zoomed: np.ndarray  # Another lens explains it, and the declared one does not.
    unzoomed: np.ndarray  # The declared lens explains it, and a scope would not. Travel alone cannot tell.

    @classmethod
    def of(cls, pairs: Pairs, poses: np.ndarray, camera: Camera) -> "Blocks":
        """Any of a block's `poses` will do."""
        own, options, zoomed = poses[:, poses.shape[1] // 2, None], pairs.options, np.zeros(len(pairs), bool)
        pairs = _without_overlays(pairs, own, camera)
        explains, refutes = limits(pairs, camera)
        miss, plain = np.fmin.reduce(errors(pairs, poses, camera), axis=1), errors(pairs, own, camera)[:, 0]
        left, closely = miss > explains, options.zoom_fit * explains
        zoomed[left] = errors(pairs[left], own[left], camera, ANY_ZOOMS).min(axis=1) < closely[left]
        # Behind a scope the declared lens may still pass, if the camera hardly turns, but the scope's fits far better.
        scoped = errors(pairs, own, camera, STEADY_ZOOMS[options.scope_ratio <= RATIOS])
        zoomed |= scoped.min(axis=1) < options.zoom_fit * np.minimum(plain, explains)
        failing = (miss > refutes) & ~zoomed
        failing[failing] = ~_is_behind_an_avatar(pairs[failing], own[failing], camera, explains[failing])
        return cls((miss <= explains) & ~zoomed, failing, zoomed, (plain <= explains) & (scoped.min(axis=1) > explains))


def _is_behind_an_avatar(pairs: Pairs, poses: np.ndarray, camera: Camera, explains: np.ndarray) -> np.ndarray:
    """Whether the points that miss are near ones that travel with the camera, while the rest fit or are too few."""
    if not len(pairs):
        return np.zeros(0, bool)
    bounds, moved = pairs.nearness(camera), np.linalg.norm(pairs.points[:, 1] - pairs.points[:, 0], axis=2)
    misses, options = _misses(pairs, poses, camera), pairs.options
    middle = np.median(pairs.grids, axis=(1, 2), keepdims=True).astype(pairs.grids.dtype)
    usual = replace(pairs, grids=np.broadcast_to(middle, pairs.grids.shape)).nearness(camera)[1]
    is_near = pairs.used & (bounds[1] > 2 * usual)
    world = pairs.used & ~is_near
    is_hidden = (is_near & (misses > explains[:, None])).sum(axis=1) > options.avatar_share * pairs.used.sum(axis=1)
    fits = typical(misses, world) < np.maximum(explains, options.clean_tracks * typical(moved, world))
    is_hidden &= fits | (2 * world.sum(axis=1) < tuning.MIN_POINTS)
    return is_hidden & (options.explained_motion * typical(moved, is_near) < typical(misses, is_near))


def _misses(pairs: Pairs, poses: np.ndarray, camera: Camera) -> np.ndarray:
    """(blocks, points), for one pair of poses a block."""
    return Rays.of(pairs, poses, camera).misses(*pairs.nearness(camera)[:, :, None])[:, 0]


def _without_overlays(pairs: Pairs, poses: np.ndarray, camera: Camera) -> Pairs:
    """Leave out the places whose points go their own way even in explained blocks: a ticker, an inset, an avatar."""
    misses = np.concatenate([_misses(pairs[part], poses[part], camera) for part in in_parts(len(pairs))])
    explains = limits(pairs, camera)[0]
    counted = pairs.used & (typical(misses, pairs.used) < explains)[:, None]
    cells = (pairs.points[:, 0] // TRACK_CELL).astype(np.int16) @ (1, TRACK_SIZE[0] // TRACK_CELL)
    seen, strays = (
        np.bincount(cells[own], minlength=cells.max() + 1) for own in (counted, counted & (misses > explains[:, None]))
    )
    return replace(
        pairs,
        used=pairs.used & ~(strays >= pairs.options.overlay_share * seen.clip(pairs.options.min_blocks - 1))[cells],
    )
