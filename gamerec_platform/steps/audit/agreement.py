"""Hold each block's tracks against the pose and the depth: for a lag, and for stretches that no lag explains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column, runs
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.geometry import is_better
from gamerec_platform.steps.audit.lag.estimate import Fault, Judgement, lag_text, span_text
from gamerec_platform.steps.audit.lag.signals import Timeline, largest_around, pose_steps, shifted
from gamerec_platform.steps.audit.reprojection import Blocks, Camera, Pairs, errors, limits
from gamerec_platform.steps.stored import in_parts

PART_BLOCKS = 64
PARTS = {"position": slice(0, 3), "rotation": slice(3, 6)}


@dataclass(frozen=True)
class Agreement:
    pairs: Pairs
    poses: np.ndarray
    camera: Camera

    @cached_property
    def largest(self) -> np.ndarray:
        """The largest miss that explains each block. One that is too poorly tracked to refute a lag favours none."""
        return np.minimum(*limits(self.pairs, self.camera))

    def misses(self, lags: np.ndarray) -> np.ndarray:
        """(blocks, lags), for each block's own lags or for one row of them."""
        lags = np.broadcast_to(lags, (len(self.pairs), lags.shape[-1]))
        return errors(self.pairs, self.pairs.poses(self.poses, lags), self.camera)

    def add_scores(self, likelihood: np.ndarray, timeline: Timeline) -> None:
        """Log likelihoods, to (blocks, lags). A block that no lag explains speaks for none."""
        for part in in_parts(len(self.pairs)):
            misses = replace(self, pairs=self.pairs[part]).misses(timeline.lags) / self.largest[part, None]
            likelihood[part] -= tuning.TRACK_SAMPLES * np.log(np.fmin(misses, 1), dtype=np.float32)

    def blocks(self, lags: np.ndarray) -> Blocks:
        """A frame either way is allowed."""
        return Blocks.of(self.pairs, self.pairs.poses(self.poses, lags[:, None] + np.arange(-1, 2)), self.camera)

    def _by_part(self, blocks: np.ndarray, lags: np.ndarray, other_lag: int) -> Iterator[tuple[str, np.ndarray]]:
        """Each part's misses over the largest allowed. Without depth, whose scale may be fitted to a faulty pose."""
        blocks = blocks[np.isfinite(self.largest[blocks])]
        own = self.pairs[blocks := blocks[:: 1 + len(blocks) // PART_BLOCKS]].with_depth(False)
        tried = np.broadcast_to(lags, (len(own), len(lags)))
        for name, columns in PARTS.items() if len(own) else ():
            poses = own.poses(self.poses, np.full_like(tried, other_lag))
            poses[..., columns] = own.poses(self.poses, tried)[..., columns]
            yield name, errors(own, poses, self.camera) / self.largest[blocks, None]

    def trailing_part(self, lag: int, timeline: Timeline) -> tuple[str, int] | None:
        """A part that is clearly better at another lag, although it passes: at a steady speed, a late position does."""
        for name, ratios in self._by_part(np.arange(timeline.blocks), timeline.lags + lag, lag):
            together = np.fmin.reduce(ratios[:, np.abs(timeline.lags) <= 1], axis=1)
            ratios, together = ratios[np.isfinite(together)], together[np.isfinite(together)]
            costs = np.log(np.where(np.isfinite(ratios), ratios, together[:, None]))
            best = costs.sum(axis=0).argmin()
            if len(costs) and is_better(costs[:, best], np.log(together), tuning.CURVE_GAIN):
                return name, int(timeline.lags[best]) + lag
        return None

    def late_part(self, blocks: np.ndarray, timeline: Timeline) -> tuple[str, int] | None:
        """The part of the pose whose own lag explains these blocks while the other is on time, and that lag."""
        found = [(0.0, 0.0, "", 0)]
        for name, misses in self._by_part(blocks, timeline.lags, 0):
            ratios = np.fmin(misses, 1)
            best = np.log(ratios).mean(axis=0).argmin()
            found.append(
                (-np.log(ratios[:, best]).mean(), (ratios[:, best] < 1).mean(), name, int(timeline.lags[best]))
            )
        _, share, name, lag = max(found)
        return (name, lag) if share >= tuning.MOST and abs(lag) > 1 else None


def unseen_jumps(poses: np.ndarray, lags: np.ndarray, picture: pa.Table, timeline: Timeline) -> np.ndarray:
    """The blocks in which the pose snaps round while the picture goes on as before. It may do so between two pairs."""
    turn = np.nan_to_num(np.abs(pose_steps(poses)[3]) * np.cos(np.radians(poses[:, 4])))
    snaps = (turn > tuning.JUMP_DEG) & (turn > tuning.POSE_JUMP_RATIO * largest_around(turn, 2))
    change = np.roll(np.nan_to_num(column(picture, "change", timeline.frames)), -1)
    is_cut = change > tuning.FAINT_CUT_RATIO * largest_around(change, 3)
    goes_on = (
        ~is_cut & ~largest_around(is_cut, 1) & (change > tuning.BLANK_SPREAD)
    )  # nor a loading screen, which hardly changes
    return timeline.split((shifted(snaps, timeline.spread(lags)) == 1) & goes_on).max(axis=1)


def stretches_of(
    failing: np.ndarray, timeline: Timeline, sure: np.ndarray | bool = False, excused: np.ndarray | bool = False
) -> list[np.ndarray]:
    """The failing blocks in groups. A wrong stream still fits now and then, and a lone failure is the tracker's.

    Excused blocks begin no group, but beside one they lose the benefit of the doubt.
    """

    def groups(mask: np.ndarray) -> list[np.ndarray]:
        blocks = np.flatnonzero(mask)
        return np.split(blocks, np.flatnonzero(np.diff(blocks) > tuning.JOIN_S / timeline.block_s + 1) + 1)

    proven = failing & sure
    for group in groups(failing):
        proven[group] |= len(group) >= tuning.FEW_BLOCKS
    return [group for group in groups(failing | excused) if proven[group].any()]


def while_stuck(blocks: np.ndarray, poses: np.ndarray, timeline: Timeline) -> np.ndarray:
    """If one part of the pose stands still through failing blocks, the fault lasts for as long as it does."""
    steps = np.nan_to_num(pose_steps(poses)) != 0
    for columns in PARTS.values():
        for start, end in runs(timeline.means(steps[columns].any(axis=0)) == 0):
            if ((start <= blocks) & (blocks < end)).mean() >= tuning.MOST:
                return np.union1d(blocks, [start, end - 1])
    return blocks


def mismatch(stream: str, blocks: np.ndarray, timeline: Timeline, part: tuple[str, int] | None = None) -> Fault:
    span, margin = timeline.span(blocks[0], blocks[-1] + 1), round(tuning.JOIN_S / timeline.block_s)
    where = span_text(*span, timeline.fps)
    message = (
        f"The pose's {part[0]} alone is {lag_text(part[1], timeline.fps)} {where}."
        if part
        else f"The {stream} stream does not describe the picture {where}: tracked points go elsewhere than it says, "
        "at any lag. It may be stuck, filled in, or from another recording."
    )
    reach = timeline.span(max(blocks[0] - margin, 0), blocks[-1] + 1 + margin)
    return Fault(
        Finding("warning", Code.GEOMETRY_WRONG, message, *span), *reach, cause=f"{part[0]}_lag" if part else "unnamed"
    )


def judge_failures(stream: str, failing: np.ndarray, judged: np.ndarray, faults: list[Fault]) -> Judgement:
    """Failures that are too scattered to place a fault can still be too many to vouch for the stream."""
    if faults or failing.sum() <= max(tuning.FAULTY_SHARE * judged.sum(), tuning.FEW_BLOCKS):
        return Judgement(faults)
    message = (
        f"The {stream} stream fails to explain the tracked points in {failing.sum() / judged.sum():.0%} of the motion."
    )
    return Judgement([], [Finding("warning", Code.STREAM_UNMATCHED, message)], is_in_doubt=True)
