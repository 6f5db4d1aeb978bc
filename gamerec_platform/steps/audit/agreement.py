"""Hold each block's tracks against the pose and the depth: at each lag, and for each part of the pose."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.steps.audit.lag.scoring import to_support
from gamerec_platform.steps.audit.lag.signals import Timeline
from gamerec_platform.steps.audit.reprojection import Blocks, Camera, Pairs, errors, limits
from gamerec_platform.steps.audit.verdicts import Fault, lag_text, span_text
from gamerec_platform.steps.stored import in_parts

PARTS = {"position": slice(0, 3), "rotation": slice(3, 6)}


@dataclass(frozen=True)
class Agreement:
    pairs: Pairs
    poses: np.ndarray
    camera: Camera

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return limits(self.pairs, self.camera)

    @property
    def largest(self) -> np.ndarray:
        """Return the largest miss that explains each block. One that is too poorly tracked to refute has none."""
        return np.minimum(*self._limits)

    def misses(self, lags: np.ndarray) -> np.ndarray:
        """(blocks, lags), for each block's own lags or for one row of them."""
        lags = np.broadcast_to(lags, (len(self.pairs), lags.shape[-1]))
        return errors(self.pairs, self.pairs.poses(self.poses, lags), self.camera)

    def add_scores(self, likelihood: np.ndarray, timeline: Timeline) -> None:
        """Log likelihoods, to (blocks, lags). A block that no lag explains speaks for none."""
        for part in in_parts(len(self.pairs)):
            misses = replace(self, pairs=self.pairs[part]).misses(timeline.lags) / self.largest[part, None]
            likelihood[part] -= timeline.options.track_samples * np.log(np.fmin(misses, 1), dtype=np.float32)

    def blocks(self, lags: np.ndarray) -> Blocks:
        """A frame either way is allowed."""
        return Blocks.of(self.pairs, self.pairs.poses(self.poses, lags[:, None] + np.arange(-1, 2)), self.camera)

    def _with_part_at(self, part: str, pairs: Pairs, lags: np.ndarray, other_lags: np.ndarray) -> np.ndarray:
        """Return the misses, as (blocks, lags), with only this part of the pose at each of the lags."""
        poses = pairs.poses(self.poses, np.broadcast_to(other_lags[:, None], lags.shape))
        poses[..., PARTS[part]] = pairs.poses(self.poses, lags)[..., PARTS[part]]
        return errors(pairs, poses, self.camera)

    def position_nats(self, pose_lags: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Return (blocks, lags): how much better the position alone fits at each further lag than within a frame.

        A late position passes the reprojection wherever the speed is steady, so it needs a column of its own.
        """
        further, nats = timeline.lags - timeline.centre, np.zeros((timeline.blocks, len(timeline.lags)), np.float32)
        for part in in_parts(len(self.pairs)):
            misses = self._with_part_at("position", self.pairs[part], pose_lags[part, None] + further, pose_lags[part])
            # Any block that can pass has a say, or a poorly tracked one would prove a pose and never fault it.
            ratios = np.fmin(misses / self._limits[0][part, None], 1)
            nats[part] = to_support(-timeline.options.track_samples * np.log(ratios), timeline.options)
        return nats - nats[:, np.abs(further) <= 1].max(axis=1, keepdims=True) - timeline.options.undecided_nats

    def late_part(self, blocks: np.ndarray, timeline: Timeline) -> tuple[str, int] | None:
        """Return the part of the pose whose own lag explains these blocks while the other is on time, and that lag."""
        blocks = blocks[np.isfinite(self.largest[blocks])]
        blocks = blocks[:: 1 + 2 * len(blocks) // timeline.options.sample_blocks]
        # The depth is left out, since its scale may have been fitted to a faulty pose.
        pairs, lags = self.pairs[blocks].with_depth(False), np.tile(timeline.lags, (len(blocks), 1))
        found = [(0.0, 0.0, "", 0)]
        for name in PARTS if len(blocks) else ():
            ratios = np.fmin(self._with_part_at(name, pairs, lags, 0 * blocks) / self.largest[blocks, None], 1)
            best = np.log(ratios).mean(axis=0).argmin()
            gain, share = -np.log(ratios[:, best]).mean(), (ratios[:, best] < 1).mean()
            found.append((gain, share, name, int(timeline.lags[best])))
        _, share, name, lag = max(found)
        return (name, lag) if share >= timeline.options.explained_share and abs(lag) > 1 else None


def mismatch(
    stream: str, seen: tuple[int, int], reach: tuple[int, int], fps: float, part: tuple[str, int] | None = None
) -> Fault:
    where = span_text(*seen, fps)
    if part:
        message = f"The pose's {part[0]} alone is {lag_text(part[1], fps)} {where}."
        message += f"{TO_MEND}log the position and the rotation together, as the frame is drawn."
        return Fault(Finding("warning", Code.GEOMETRY_WRONG, message, *seen), *reach, cause=f"{part[0]}_lag")
    message = (
        f"The {stream} stream does not describe the picture {where}: tracked points go elsewhere than it says, at any "
        "lag. It may be stuck, filled in, or from another recording."
        f"{TO_MEND}check that the {stream} is this session's, and find out what its logger did there."
    )
    return Fault(Finding("warning", Code.GEOMETRY_WRONG, message, *seen), *reach, cause="unnamed")
