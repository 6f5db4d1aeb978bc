"""Hold each block's tracks against the pose and the depth: at each lag, and for each part of the pose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamerec_platform.model.findings import TO_MEND, Code, Finding
from gamerec_platform.steps.audit.geometry import is_better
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
            likelihood[part] -= timeline.options.track_samples * np.log(np.fmin(misses, 1), dtype=np.float32)

    def blocks(self, lags: np.ndarray) -> Blocks:
        """A frame either way is allowed."""
        return Blocks.of(self.pairs, self.pairs.poses(self.poses, lags[:, None] + np.arange(-1, 2)), self.camera)

    def _by_part(self, blocks: np.ndarray, lags: np.ndarray, other_lag: int) -> Iterator[tuple[str, np.ndarray]]:
        """Each part's misses over the largest allowed. Without depth, whose scale may be fitted to a faulty pose."""
        blocks = blocks[np.isfinite(self.largest[blocks])]
        blocks = blocks[:: 1 + 2 * len(blocks) // self.pairs.options.sample_blocks]
        own, tried = self.pairs[blocks].with_depth(False), np.broadcast_to(lags, (len(blocks), len(lags)))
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
            best, options = costs.sum(axis=0).argmin(), timeline.options
            if len(costs) and is_better(costs[:, best], np.log(together), options.curve_gain, options):
                return name, int(timeline.lags[best]) + lag
        return None

    def late_part(self, blocks: np.ndarray, timeline: Timeline) -> tuple[str, int] | None:
        """The part of the pose whose own lag explains these blocks while the other is on time, and that lag."""
        found = [(0.0, 0.0, "", 0)]
        for name, misses in self._by_part(blocks, timeline.lags, 0):
            ratios = np.fmin(misses, 1)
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
