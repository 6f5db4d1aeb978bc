"""How the camera turned and travelled, from the stored tracks alone. docs/methods.md explains the method."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import runs, spanned
from gamerec_platform.steps import tuning
from gamerec_platform.steps.stored import block_frames, in_parts
from gamerec_platform.steps.tracks import TRACK_SIZE, Tracks

VIEWS_DEG = (85, 50, 60, 70, 78, 92, 100, 110)  # across; the first is the usual one
VIEW_PULL = 0.05  # what a focal length of e times the usual one must gain
TURN_PULL = 0.07  # and a turn as large as the points' motion: travel over a flat floor looks much like one
OTHER_LENS = 1.2  # A focal length that differs by more than this factor is another lens.
CLEAR_LENS = 0.01  # A lens is known if its cost lies so far below that of every other.
TRAVEL_GAIN, TURN_GAIN = 1.5, 1.25  # by which each must lower the miss of the other alone
SLOW_SHARE, FEWEST_POINTS = 0.1, 10
HEADINGS, REACHES = 60, (1, 0.2, 0.05)  # each search looks this closely around the last one's heading
ROUNDS = 4  # of reweighting, which lets go of points that move on their own
PAIRS_AT_ONCE, PAIRS_FOR_THE_LENS = 32, 48
LONGEST_FLICK_S = 1


class SeenMotion(NamedTuple):
    """From each frame to the next."""

    turn_deg: np.ndarray  # (frames, 3): about the camera's right, down and forward; NaN where the picture does not tell
    travel: np.ndarray  # (frames, 3): along the same axes, by the parallax that it causes; 0 where it causes none
    look_deg: np.ndarray  # (frames, 2): the turn right and down; NaN without followed points or a known lens


class _Fit(NamedTuple):
    cost: np.ndarray  # the logarithm of the typical miss
    turn: np.ndarray  # (pairs, 3): radians about the camera's right, down and forward
    travel: np.ndarray


def seen_motion(evidence: dict[str, pa.Table], fps: float, aspect: float) -> SeenMotion:
    picture = evidence["picture"]
    tracks = Tracks.read(evidence["tracks"], -(-len(picture) // block_frames(fps)), fps)
    points, used, spans, rests = map(np.concatenate, zip(_halves(tracks, 0), _halves(tracks, 1), strict=True))
    moves = ~rests & (used.sum(axis=1) >= FEWEST_POINTS)
    points = (points[moves] - np.divide(TRACK_SIZE, 2)) * (1, TRACK_SIZE[0] / TRACK_SIZE[1] / aspect)
    turn, travel = np.full((len(picture), 3), np.nan), np.zeros((len(picture), 3))
    turn[spanned(*spans[rests].T)] = 0
    focal, is_lens_known = _focal(points, used[moves])
    if moves.any():
        fit, frames, lengths = _fit(points, used[moves], focal), spanned(*spans[moves].T), np.diff(spans[moves])[:, 0]
        turn[frames] = np.repeat(fit.turn / lengths[:, None], lengths, axis=0)
        travel[frames] = np.repeat(fit.travel / lengths[:, None], lengths, axis=0)
    # A camera that looks up or down rolls as it turns about the world's vertical.
    look = np.column_stack([np.copysign(np.hypot(turn[:, 1], turn[:, 2]), turn[:, 1]), -turn[:, 0]])
    turn_deg = np.degrees(_with_flicks(turn, picture, focal, fps))
    look_deg = np.degrees(look) * (1 if is_lens_known else np.nan)
    return SeenMotion(turn_deg, travel, look_deg)


def _with_flicks(turn: np.ndarray, picture: pa.Table, focal: float, fps: float) -> np.ndarray:
    """Points are lost when the camera turns fastest. There it turns as the fastest of its neighbours and its shift."""
    x, y, coherence, is_still = (
        np.append(picture[name].cast(pa.float64()).to_numpy()[1:], np.nan)
        for name in ("shift_x", "shift_y", "coherence", "is_still")
    )
    # The picture slides against the turn, and a shift is in pixels of twice the size.
    slide = 2 * np.column_stack([y, -x, np.zeros_like(x)]) / focal
    slide[~(coherence >= tuning.MIN_COHERENCE)] = np.nan
    slide[is_still == 1] = 0
    size = np.linalg.norm(slide, axis=1, keepdims=True)
    filled = slide * np.arctan(size) / size.clip(1e-12)

    gaps = runs(np.isnan(turn[:, 0]))
    starts, ends = gaps[np.diff(gaps)[:, 0] < LONGEST_FLICK_S * fps].T
    padded, short = np.pad(turn, ((1, 1), (0, 0)), constant_values=np.nan), spanned(starts, ends)
    filled[short] = _faster(filled[short], np.repeat(_faster(padded[starts], padded[ends + 1]), ends - starts, axis=0))
    return np.where(np.isnan(turn), filled, turn)


def _faster(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the larger turn of each pair, or the one that is known."""
    is_second = np.isnan(first[:, 0]) | (np.linalg.norm(second, axis=1) > np.linalg.norm(first, axis=1))
    return np.where(is_second[:, None], second, first)


def _halves(tracks: Tracks, half: int) -> tuple[np.ndarray, ...]:
    """For half of the time that each block's points last: their ends, those of the scene, the frames, and any rest."""
    blocks, alive = np.arange(len(tracks))[:, None], tracks.alive
    lasting = ((alive >= tuning.MIN_POINTS).sum(axis=1, keepdims=True) - 1).clip(0)
    steps = (lasting * (half, half + 1) + 1) // 2
    points, lasts = tracks.points(steps) + 0.5, steps[:, 1] > steps[:, 0]
    moved = np.linalg.norm(points[:, 1] - points[:, 0], axis=2)
    known = np.isfinite(moved) & lasts[:, None]
    # What hardly moves while the rest does is an overlay, or travels with the camera.
    brisk = -np.take_along_axis(np.sort(-moved), known.sum(axis=1, keepdims=True) // 4, axis=1)
    moving = known & (moved > np.maximum(2 * tuning.TRACK_NOISE_PX, SLOW_SHARE * brisk))
    rests = (moving.sum(axis=1) < tuning.MOVING_SHARE * known.sum(axis=1)) & lasts
    return np.nan_to_num(points), moving, blocks * tracks.offsets[-1] + tracks.offsets[steps], rests


def _focal(points: np.ndarray, used: np.ndarray) -> tuple[float, bool]:
    """Return the one that explains the largest motions best, and whether it does so clearly.

    Only turns tell, so without any it stays the usual one.
    """
    focals = TRACK_SIZE[0] / 2 / np.tan(np.radians(VIEWS_DEG) / 2)
    moved = np.linalg.norm(points[:, 1] - points[:, 0], axis=2)
    own = np.argsort(-(moved * used).sum(axis=1))[:PAIRS_FOR_THE_LENS]
    costs = np.array([_fit(points[own], used[own], focal).cost.mean() if len(own) else 0 for focal in focals])
    best = np.argmin(costs + VIEW_PULL * np.abs(np.log(focals / focals[0])))
    is_other = np.abs(np.log(focals / focals[best])) > np.log(OTHER_LENS)
    return float(focals[best]), bool(costs[is_other].min() - costs[best] > CLEAR_LENS)


def _fit(points: np.ndarray, used: np.ndarray, focal: float) -> _Fit:
    rays = np.concatenate([points / focal, np.ones_like(points[..., :1])], axis=-1).astype(np.float32)
    shares, noise = (used / used.sum(axis=1, keepdims=True)).astype(np.float32), (tuning.TRACK_NOISE_PX / focal) ** 2
    parts = in_parts(len(points), PAIRS_AT_ONCE)
    fits = (_Pairs(rays[part, 0], rays[part, 1], shares[part], float(noise)).fit() for part in parts)
    cost, turn, travel = map(np.concatenate, zip(*fits, strict=True))
    return _Fit(cost + np.log(focal), turn, travel)


@dataclass(frozen=True)
class _Pairs:
    before: np.ndarray  # (pairs, points, 3), on the plane at a distance of 1
    after: np.ndarray
    shares: np.ndarray  # 0 for a point that is not used
    noise: float  # squared

    def fit(self) -> _Fit:
        """A turn alone, travel alone, or both: whichever is the plainest that explains the points."""
        from scipy.spatial.transform import Rotation

        alone, turn = self._turn_alone()
        both, straight = self._travel(Rotation.from_matrix(turn)), self._travel(None)
        travels, turns = alone - both.cost > np.log(TRAVEL_GAIN), straight.cost - both.cost > np.log(TURN_GAIN)
        turn = np.where(travels[:, None], both.turn * turns[:, None], Rotation.from_matrix(turn).as_rotvec())
        travel = np.where(turns[:, None], both.travel, straight.travel) * travels[:, None]
        return _Fit(np.minimum(alone, both.cost), turn, travel)

    def _flow(self, turn: np.ndarray) -> np.ndarray:
        """What is left of each point's motion once this turn is undone."""
        back = self.after @ turn.astype(np.float32).mT
        return back[..., :2] / back[..., 2:].clip(0.1) - self.before[..., :2]

    def _turn_alone(self) -> tuple[np.ndarray, np.ndarray]:
        before, after = (rays / np.linalg.norm(rays, axis=2, keepdims=True) for rays in (self.before, self.after))
        weights = self.shares
        for _ in range(2 * ROUNDS):
            u, _, v = np.linalg.svd((before * weights[..., None]).mT @ after)
            u[..., 2] *= np.linalg.det(u @ v)[:, None]
            weights = self.shares / (misses := (self._flow(u @ v) ** 2).sum(axis=2) + self.noise)
        return (np.log(misses) * self.shares).sum(axis=1) / 2, u @ v

    def _travel(self, turn: Any) -> _Fit:
        """The heading, and from `turn` on the turn, that leave every point on its epipolar line. None allows none."""
        pairs, heading = np.arange(len(self.before)), np.zeros((len(self.before), 3), np.float32)
        size = (np.linalg.norm(self.after - self.before, axis=2) * self.shares).sum(axis=1, keepdims=True)
        for reach in REACHES:
            tried = heading[:, None] + reach * _sphere()
            tried /= np.linalg.norm(tried, axis=2, keepdims=True)
            flow = self._flow(np.eye(3) if turn is None else turn.as_matrix())
            costs, more, parallax = self._try(tried, flow, 0 if turn is None else ROUNDS)
            whole = more if turn is None else turn.as_rotvec()[:, None] - more
            best = pairs, (costs + TURN_PULL * np.linalg.norm(whole, axis=2) / size).argmin(axis=1)
            heading, turn = tried[best], None if turn is None else type(turn).from_rotvec(-more[best]) * turn
        return _Fit(costs[best], whole[best], heading * parallax[best][:, None])

    def _try(self, headings: np.ndarray, flow: np.ndarray, rounds: int) -> tuple[np.ndarray, ...]:
        """Travel moves each point away from the heading, by as much as its unknown distance decides."""
        (x, y), (u, v) = (np.moveaxis(each[:, None, :, :2], -1, 0) for each in (self.before, flow))
        right, down, ahead = np.moveaxis(headings[..., None], 2, 0)
        east, south = x * ahead - right, y * ahead - down
        length = np.sqrt(east * east + south * south + 1e-9)
        east, south, shares = east / length, south / length, self.shares[:, None]
        by_turn = np.stack([-x * y, 1 + x * x, -y], axis=2), np.stack([-1 - y * y, x * y, x], axis=2)
        across, off = south[:, :, None] * by_turn[0] - east[:, :, None] * by_turn[1], south * u - east * v
        more, weights, misses = np.zeros((*off.shape[:2], 1, 3), np.float32), shares, off * off + self.noise
        for _ in range(rounds):
            weighted = across * weights[:, :, None]
            more = np.linalg.solve(weighted @ across.mT + 1e-7 * np.eye(3, dtype="f4"), weighted @ off[..., None]).mT
            weights = shares * self.noise / (misses := (off - (more @ across)[:, :, 0]) ** 2 + self.noise)
        along = east * (u - (more @ by_turn[0])[:, :, 0]) + south * (v - (more @ by_turn[1])[:, :, 0])
        sign = np.sign((np.sign(along) * weights).sum(axis=2, keepdims=True))
        misses += np.minimum(along * sign, 0) ** 2  # no point lies behind the camera
        parallax = (along * weights).sum(axis=2) / weights.sum(axis=2)
        return (np.log(misses) * shares).sum(axis=2) / 2, more[:, :, 0], parallax


def _sphere() -> np.ndarray:
    """Directions, spread evenly."""
    ahead, around = 1 - (2 * np.arange(HEADINGS) + 1) / HEADINGS, np.arange(HEADINGS) * np.pi * (3 - np.sqrt(5))
    aside = np.sqrt(1 - ahead**2)
    return np.column_stack([aside * np.cos(around), aside * np.sin(around), ahead]).astype(np.float32)
