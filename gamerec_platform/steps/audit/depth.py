"""What the scan's evidence says of the depth: when it matches the picture, and where it lies on it."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import column, flags_in, runs, shifted
from gamerec_platform.model.repair import Correction, Place
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.geometry import Rival
from gamerec_platform.steps.audit.lag.estimate import LagEstimate, search
from gamerec_platform.steps.audit.lag.scoring import MAD_TO_SIGMA, Scores, score_channels
from gamerec_platform.steps.audit.lag.signals import Motion, PictureMotion, Timeline, depth_channels, flow_motion
from gamerec_platform.steps.audit.place import Edges, better_place, described
from gamerec_platform.steps.audit.reprojection import Camera
from gamerec_platform.steps.stored import in_parts
from gamerec_platform.steps.tracks import Stills, Tracks


def supported(depth: LagEstimate) -> np.ndarray:
    """The blocks outside every long run in which the depth shows no lag."""
    timeline, gaps = depth.timeline, runs(~depth.showing)
    longest_s = timeline.options.seen_slip_share * min(timeline.options.slip_s, timeline.frames / timeline.fps)
    return ~flags_in(timeline.blocks, gaps[np.diff(gaps)[:, 0] * timeline.block_s >= longest_s])


def edge_likelihood(table: pa.Table, timeline: Timeline, shifts: np.ndarray) -> np.ndarray:
    """Return each block's log likelihood of each lag, from the scan's scores of edges, after a repair's `shifts`."""
    lags, options = len(timeline.lags), timeline.options
    codes = table["scores"].combine_chunks().flatten().to_numpy().reshape(len(table), lags)
    blocks, scales = table["start_frame"].to_numpy() // timeline.block, table["scale"].to_numpy()[:, None]
    blocks, likelihood = blocks[blocks < timeline.blocks], np.zeros((timeline.blocks, lags), np.float32)
    for part in in_parts(len(blocks)):
        cosines = codes[part] * scales[part]
        z = cosines / (MAD_TO_SIGMA * np.median(np.abs(cosines), axis=1, keepdims=True) + options.cosine_noise)
        z *= options.sure_z / np.maximum(z.max(axis=1, keepdims=True), options.sure_z)
        stored = timeline.lags + shifts[blocks[part] * timeline.block, None] + timeline.reach
        found = np.take_along_axis((z - options.chance_z).clip(0) ** 2 / 2, stored.clip(0, lags - 1), axis=1)
        likelihood[blocks[part]] = found * ((stored >= 0) & (stored < lags))
    return likelihood


@dataclass(frozen=True)
class DepthEvidence:
    tables: dict[str, pa.Table]
    shifts: np.ndarray  # the lag that a repair takes out at each frame
    correction: Correction

    def column(self, name: str) -> np.ndarray:
        return shifted(column(self.tables["depth"], name, len(self.shifts)), self.shifts)

    def steps(self, name: str) -> np.ndarray:
        """The same, with element k covering frame k to k + 1."""
        return shifted(column(self.tables["depth"], name, len(self.shifts)), self.shifts + 1)

    @property
    def motion(self) -> Motion:
        down, across = (-1 if axis in self.correction.depth_flips else 1 for axis in (0, 1))
        return flow_motion(across * self.steps("shift_x"), down * self.steps("shift_y"), self.steps("zoom"))

    @property
    def is_unchecked(self) -> np.ndarray:
        """The frames whose evidence is of another reading than the one that is handed over."""
        is_z_buffer = self.column("is_z_buffer") == 1
        return is_z_buffer != self.correction.depth_is_z_buffer

    def has_relief(self, tracks: Tracks, timeline: Timeline) -> np.ndarray:
        """By frame. Sky or a bare plain has no depth to change, however the camera travels."""
        edges = np.zeros(timeline.blocks, int)
        for part, axis in product(in_parts(len(edges)), (1, 2)):
            bend = np.abs(np.diff(tracks.grids[part].astype(np.int16), 2, axis))
            edges[part] += (Tracks.codes(bend.max(axis=axis)) > tuning.DEPTH_STEP / 2).sum(axis=1)
        return shifted(timeline.spread(edges > 2 * tuning.STRAY_CELLS), self.shifts) == 1

    def activity(self, estimate: LagEstimate) -> tuple[np.ndarray, np.ndarray]:
        """By frame: whether the depth keeps changing around it, and whether it shows the camera in motion."""
        timeline, options = estimate.timeline, estimate.timeline.options
        changes = shifted(self.steps("is_held"), timeline.spread(estimate.likely_lags)) == 0
        moves = (
            np.linalg.norm([each.values for each in self.motion[:3]], axis=0) * timeline.fps > tuning.MOVING_PX_PER_S
        )
        by_block = timeline.means(changes) > options.lively_share, timeline.means(moves) > options.frozen_share
        return timeline.spread(by_block[0]), timeline.spread(by_block[1])

    def estimate(self, views: list[Motion], timeline: Timeline) -> LagEstimate:
        own = self.motion

        def score(at: Timeline) -> Scores:
            """Edges and camera motion are separate witnesses, so their log likelihoods add up."""
            motion = score_channels([each for view in views for each in depth_channels(own, view)], at, False)
            changing = at.split(shifted(self.steps("is_held"), at.centre) == 0).any(axis=1)
            is_moved = self.correction.depth_flips or self.correction.depth_place != Place()
            edges = 0 if is_moved else edge_likelihood(self.tables["depth_scores"], at, self.shifts)
            return Scores(motion.likelihood + edges, motion.lively & changing)

        return search(score, views, [*own[:3]], timeline)

    def misreadings(self, camera: Camera, estimate: LagEstimate, picture: PictureMotion) -> list[Rival]:
        """What must be undone before the depth matches the picture. Each builds on the one before."""
        found, timeline, correction = [], estimate.timeline, camera.correction
        is_z_buffer = np.mean(self.column("is_z_buffer") == 1) > timeline.options.explained_share
        if is_z_buffer and estimate.lag is not None and not correction.depth_is_z_buffer:
            words, fix = (
                "The depth is a raw z-buffer, 1 − near / z",
                'map it with curve = "inverse", scale = -1 / near and offset = 1 / near',
            )
            found.append(Rival(camera := camera.corrected(depth_is_z_buffer=True), "depth_z_buffer", words, fix))
        stills = Stills.read(self.tables["stills"])
        # A still holds both streams as they came, so with a lag it is of use only where the camera hardly moves.
        lags = (timeline.spread(estimate.likely_lags) + self.shifts).take(stills.frames, mode="clip")
        is_usable = ~(
            np.abs(lags) * picture.speed.take(stills.frames, mode="clip") > timeline.options.place_within_px / 2
        )
        if is_usable.sum() >= timeline.options.min_blocks:
            edges = Edges.of(stills.pictures[is_usable], stills.depths[is_usable])
            if match := better_place(edges, correction.depth_flips, correction.depth_place, timeline.options):
                found.append(
                    Rival(camera.corrected(depth_flips=match.flips, depth_place=match.place), *described(match))
                )
        return found
