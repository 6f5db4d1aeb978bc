"""Measure every stream against the picture. docs/sync-audit.md explains the method."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import runs
from gamerec_platform.model.findings import Code, Finding, has_error
from gamerec_platform.model.recording import DepthEncoding
from gamerec_platform.model.repair import Repair
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit.agreement import (
    Agreement,
    judge_failures,
    mismatch,
    stretches_of,
    unseen_jumps,
    while_stuck,
)
from gamerec_platform.steps.audit.geometry import Geometry, describe, fit, stream_at_fault
from gamerec_platform.steps.audit.lag import search
from gamerec_platform.steps.audit.lag.alignment import drifts, judge_gaps, judge_lag, unsupported
from gamerec_platform.steps.audit.lag.estimate import Fault, Judgement, LagEstimate, Tolerances
from gamerec_platform.steps.audit.lag.response import (
    key_channels,
    key_speeds,
    mouse_speeds,
    stick_speeds,
    turn_channels,
)
from gamerec_platform.steps.audit.lag.scoring import DepthEvidence, Scores, is_jerky, score_channels
from gamerec_platform.steps.audit.lag.signals import (
    Motion,
    Scene,
    Speed,
    Timeline,
    at_every_frame,
    logged_poses,
    pose_channels,
    pose_motion,
    pose_steps,
    shifted,
)
from gamerec_platform.steps.audit.lag.stillness import judge_absence, judge_freezes, judge_input, pauses
from gamerec_platform.steps.audit.reprojection import Camera, Pairs
from gamerec_platform.steps.audit.verdicts import StreamVerdict
from gamerec_platform.steps.stored import TRACK_SIZE, Tracks, in_parts


@dataclass(frozen=True)
class Delivered:
    """What the scan and the logs gave."""

    evidence: dict[str, pa.Table]
    rows: pa.Table
    fps: float
    streams: Collection[str]
    lens: tuple[float, float, float, float] | None = None  # fx, fy, cx, cy in shares of the picture's width and height
    aspect: float = TRACK_SIZE[0] / TRACK_SIZE[1]
    encoding: DepthEncoding | None = None
    claims_metres: bool = False  # both the depth and the pose do


@dataclass(frozen=True)
class Measured:
    streams: dict[str, StreamVerdict]
    geometry: Geometry | None = None
    zoomed: np.ndarray | None = None  # frames
    findings: list[Finding] = field(default_factory=list)  # about no one stream


def measure(delivered: Delivered, tolerances: Tolerances, repair: Repair) -> Measured:
    frames = len(delivered.evidence["picture"])
    if frames < 2:
        return Measured({stream: StreamVerdict(stream, frames) for stream in delivered.streams})
    return Measurement(delivered, tolerances, repair).result()


class Measurement:
    """The pose comes first, since it is a second and much cleaner account of the view's motion for the other two."""

    def __init__(self, delivered: Delivered, tolerances: Tolerances, repair: Repair) -> None:
        self.delivered, self.tolerances, self.slip_s = delivered, tolerances, tolerances.slip_s
        self.scene = Scene.read(delivered.evidence["picture"], delivered.fps)
        self.timeline = timeline = self.scene.timeline
        self.rows = Repair(shifts=repair.shifts, stretches=repair.stretches).rows(delivered.rows)
        self.logged = logged_poses(self.rows, timeline.frames)
        self.poses, self.is_filled = at_every_frame(self.logged, timeline.fps)
        self.repair = repair
        self.depth_shifts = repair.lags("depth", timeline.frames)
        self.tracks = Tracks.read(
            delivered.evidence.get("tracks", Tracks.SCHEMA.empty_table()), timeline.blocks, timeline.fps
        )
        fx, fy, cx, cy = np.multiply(delivered.lens or (0.5, 0.5 * delivered.aspect, 0.5, 0.5), TRACK_SIZE * 2)
        self.declared = Camera((fx, fy), (cx, cy), delivered.encoding, repair.correction)
        self.has_pose, self.has_depth = "pose" in delivered.streams, "depth" in delivered.streams

    def result(self) -> Measured:
        views, geometry, verdicts = [self.scene.motion], Geometry(self.declared), dict[str, StreamVerdict]()
        depth = first_depth = self._depth_estimate(views, geometry) if self.has_depth else None
        pose, zoomed = None, None
        if self.has_pose:
            pose, geometry = self._pose_estimate(depth)
            verdicts["pose"], zoomed = self._judge_pose(pose, depth, geometry)
            views += self._pose_views(pose, verdicts["pose"], geometry)
            depth = depth and self._depth_estimate(views, geometry)
            is_changed = not np.array_equal(self._pairs(depth).has_depth, self._pairs(first_depth).has_depth)
            if is_changed or verdicts["pose"].faults or (depth and first_depth and depth.lag != first_depth.lag):
                again = self._fit(pose, depth, verdicts["pose"].faults)
                # Little may be left outside the faults, and too little to fix the depth's scale.
                is_enough = again.depth_scale or not (again.has_depth and verdicts["pose"].faults)
                geometry = again if again.is_explained and is_enough else geometry
                verdicts["pose"], zoomed = self._judge_pose(pose, depth, geometry)
        if depth:
            verdicts["depth"] = self._judge_depth(depth, pose, views, geometry)
        if "input" in self.delivered.streams:
            verdicts["input"] = self._judge_input(views)
        verdicts["video"] = self._judge_video(pose, depth, geometry)
        notes = []
        for cause, finding in describe(
            geometry, self.delivered.claims_metres, self.declared.correction.depth_scale or 1
        ):
            if cause:
                stream = stream_at_fault(cause)
                verdicts[stream] = verdicts[stream].with_faults([Fault(finding, 0, self.timeline.frames, cause=cause)])
            else:
                notes.append(finding)
        return Measured(verdicts, geometry, zoomed if geometry.is_explained else None, notes)

    # The pose
    def _pairs(self, depth: LagEstimate | None) -> Pairs:
        """Depth that matches at no lag is tried as it comes, since it may be the wrong way round."""
        if depth is None:
            return Pairs.of(self.tracks, np.zeros(self.timeline.blocks, int), self.scene.is_clear).with_depth(False)
        pairs = Pairs.of(
            self.tracks, depth.likely_lags + self.depth_shifts[:: self.timeline.block], self.scene.is_clear
        )
        return pairs if depth.lag is None else pairs.with_depth(~unsupported(depth, self.slip_s))

    def _agreement(self, depth: LagEstimate | None, geometry: Geometry) -> Agreement:
        return Agreement(self._pairs(depth).with_depth(geometry.has_depth), self.poses, geometry.camera)

    def _pose_estimate(self, depth: LagEstimate | None) -> tuple[LagEstimate, Geometry]:
        """A lag without the depth, then the geometry at that lag, then the lag again with all of it."""

        def score(agreement: Agreement, timeline: Timeline) -> Scores:
            motion = pose_motion(agreement.camera.correction.pose(self.poses))
            scores = score_channels(pose_channels(motion, self.scene.motion), timeline)
            agreement.add_scores(scores.likelihood, timeline)
            return scores

        rough = Agreement(self._pairs(None), self.poses, self.declared)
        first = search(lambda at: score(rough, at), [self.scene.motion], [*pose_motion(self.poses)], self.timeline)
        geometry = self._fit(first, depth)
        return LagEstimate.of(score(self._agreement(depth, geometry), first.timeline), first.timeline), geometry

    def _fit(self, pose: LagEstimate, depth: LagEstimate | None, faults: Sequence[Fault] = ()) -> Geometry:
        """Outside the faults that no lag explains."""
        pairs = self._pairs(depth)
        poses = pairs.poses(self.poses, pose.likely_lags[:, None])
        poses[self._is_guessed(pairs, pose)] = np.nan
        for fault in (fault for fault in faults if fault.lag is None):
            poses[self.timeline.blocks_of(fault.finding)] = np.nan
        found = fit(pairs, poses, self.declared, self.delivered.lens is not None)
        # Depth that is not flipped would keep time in any other convention. So it may be another recording's.
        is_plausible = found.is_explained and (found.camera.correction.depth_flips or not found.causes)
        return self._fit(pose, None, faults) if depth and depth.lag is None and not is_plausible else found

    def _is_guessed(self, pairs: Pairs, pose: LagEstimate) -> np.ndarray:
        """The blocks that begin or end far from any row of a slow log. They prove nothing."""
        ends = pairs.frames[..., None] + pose.likely_lags[:, None, None] + np.arange(-1, 2)
        return self.is_filled.take(ends, mode="clip").all(axis=2).any(axis=1)

    def _judge_pose(
        self, pose: LagEstimate, depth: LagEstimate | None, geometry: Geometry
    ) -> tuple[StreamVerdict, np.ndarray]:
        steps, timeline = np.array([shifted(axis, pose.lag or 0) for axis in pose_steps(self.logged)]), self.timeline
        stuck = ~np.nan_to_num(steps).any(axis=0) & np.isfinite(steps).any(axis=0)
        freezes = judge_freezes("pose", stuck, pauses(steps), self.scene, self.slip_s)
        agreement = self._agreement(depth, geometry)
        explained, failing, is_zoomed, excused = agreement.blocks(pose.likely_lags)
        failing &= ~self._is_guessed(agreement.pairs, pose)
        if drifts(pose):  # no one lag explains a block in which it changes
            lags = np.pad(pose.likely_lags, 1, mode="edge")
            failing &= lags[:-2] == lags[2:]
        failing |= (jumps := unseen_jumps(self.poses, pose.likely_lags, self.delivered.evidence["picture"], timeline))
        judged = explained | failing
        for finding in (*freezes.findings, *(fault.finding for fault in freezes.faults)):
            failing[timeline.blocks_of(finding)] = False
        on_time = np.roll(self.poses, -(pose.lag or 0), axis=0)
        faults = [
            mismatch("pose", while_stuck(blocks, on_time, timeline), timeline, agreement.late_part(blocks, timeline))
            for blocks in stretches_of(failing, timeline, jumps, excused)
        ]
        judgements = [
            freezes,
            judge_failures("pose", failing, judged, faults),
            judge_absence(
                "pose",
                (shifted(np.isnan(self.poses[:, 3]), pose.lag or 0) == 1) & self._has_rows("pose", pose),
                self.scene,
                self.slip_s,
            ),
            self._judge_coverage(pose, geometry),
        ]
        verdict = self._verdict("pose", replace(pose, lively=pose.lively & ~judged), judgements)
        # With a lag in one part throughout, the whole pose only seems to slip between the two.
        is_widespread = sum(fault.end - fault.start for fault in faults) > tuning.MOST * timeline.frames
        part = agreement.late_part(np.arange(timeline.blocks), timeline) if is_widespread else None
        if not part and pose.lag is not None and not has_error(verdict.all_findings):
            part = agreement.trailing_part(pose.lag, timeline)
        if part:
            fault = mismatch("pose", np.arange(timeline.blocks), timeline, part)
            verdict = replace(verdict, lag_frames=part[1], faults=[fault], findings=[])
        return verdict, timeline.spread(is_zoomed)

    def _judge_coverage(self, pose: LagEstimate, geometry: Geometry) -> Judgement:
        """A pose can keep time and still be wrong, so its lag alone does not vouch for it."""
        if geometry.is_explained or pose.lag is None or np.isnan(self.poses[:, :3]).all():
            return Judgement()
        message = "The pose keeps time, but too few points could be followed and explained to confirm its geometry."
        return Judgement([], [Finding("warning", Code.TOO_LITTLE_SIGNAL, message)], is_in_doubt=True)

    def _pose_views(self, pose: LagEstimate, verdict: StreamVerdict, geometry: Geometry) -> list[Motion]:
        if pose.lag is None:
            return []
        lags = self.timeline.spread(np.where(self.scene.decoded, pose.block_lags, np.nan))
        for fault in (fault for fault in verdict.faults if fault.lag is None):
            lags[fault.start : fault.end] = np.nan
        return [pose_motion(geometry.camera.correction.pose(self.poses)).on_time(lags)]

    # The depth
    def _depth(self, geometry: Geometry) -> DepthEvidence:
        return DepthEvidence(self.delivered.evidence, self.depth_shifts, geometry.camera.correction.depth_flips)

    def _has_relief(self) -> np.ndarray:
        """By frame. Sky or a bare plain has no depth to change, however the camera travels."""
        if not self.tracks.has_depth.any():
            return self._depth(Geometry(self.declared)).steps("is_sky") == 0
        edges = np.zeros(self.timeline.blocks, int)
        for part, axis in product(in_parts(len(edges)), (1, 2)):
            bend = np.abs(np.diff(self.tracks.grids[part].astype(np.int16), 2, axis))
            edges[part] += (Tracks.codes(bend.max(axis=axis)) > tuning.DEPTH_STEP / 2).sum(axis=1)
        return shifted(self.timeline.spread(edges > 2 * tuning.STRAY_CELLS), self.depth_shifts) == 1

    def _depth_estimate(self, views: list[Motion], geometry: Geometry) -> LagEstimate:
        own = self._depth(geometry)
        return search(lambda timeline: own.score(views, timeline), views, [*own.motion[:3]], self.timeline)

    def _judge_depth(
        self, depth: LagEstimate, pose: LagEstimate | None, views: list[Motion], geometry: Geometry
    ) -> StreamVerdict:
        """Where its timing is in question, it is at fault if it spoils what the pose alone explains."""
        stuck = shifted((self._depth(geometry).steps("is_held") == 1) & self._has_relief(), depth.lag or 0) == 1
        judgements = [judge_freezes("depth", stuck, pauses(pose_steps(self.logged)), self.scene, self.slip_s)]
        in_question = unsupported(depth, self.slip_s) & (self.timeline.means(stuck) < tuning.HALF)
        if pose and views[1:] and in_question.any():
            lags = depth.likely_lags + self.depth_shifts[:: self.timeline.block]
            agreement = Agreement(Pairs.of(self.tracks, lags, self.scene.is_clear), self.poses, geometry.camera)
            blocks = agreement.blocks(pose.likely_lags)
            failing = (blocks.failing | blocks.excused) & in_question  # its timing is a second witness
            failing &= np.isfinite(self.timeline.means(views[1].turn_left.values))
            judgements.append(
                Judgement([mismatch("depth", own, self.timeline) for own in stretches_of(failing, self.timeline)])
            )
        return self._verdict("depth", depth, judgements)

    # The input
    def _judge_input(self, views: list[Motion]) -> StreamVerdict:
        frames = self.timeline.frames
        mouse, stick = mouse_speeds(self.rows, frames), stick_speeds(self.rows, frames)

        def turns(at: Timeline) -> Scores:
            return score_channels([*turn_channels(mouse, views, at, True), *turn_channels(stick, views, at, False)], at)

        found = search(turns, views, mouse + stick, self.timeline)
        if 2 * found.showing.sum() <= found.lively.sum():
            # Keys are never mixed with the mouse: a character may answer them much later than the camera answers it.
            keys = key_speeds(self.rows, frames)
            other = search(lambda at: score_channels(key_channels(keys, views, at), at), views, keys, self.timeline)
            found = max(found, other, key=lambda each: (each.strength, each.lively.sum()))
        judgements = judge_input(
            Repair(shifts={"input": found.timeline.centre}).rows(self.rows), self.scene, self.slip_s
        )
        if found.lag is None and views[1:]:
            judgements.append(self._judge_foreign_input(mouse[:1] + stick[:1], views[1]))
        return self._verdict("input", found, judgements)

    def _judge_foreign_input(self, turns: list[Speed], view: Motion) -> Judgement:
        """Only where both keep changing through most of the play, since a mouse may move nothing but a cursor."""
        timeline = self.timeline
        both = is_jerky(view.turn_left, timeline) & np.any([is_jerky(turn, timeline) for turn in turns], axis=0)
        if both.sum() < max(self.slip_s / timeline.block_s, tuning.HALF * timeline.means(self.scene.moving).sum()):
            return Judgement()
        message = "The hand moves and the camera turns, and they agree at no lag. The input is another recording's."
        return Judgement([Fault(Finding("error", Code.STREAM_UNMATCHED, message), 0, timeline.frames)])

    # The picture
    def _judge_video(self, pose: LagEstimate | None, depth: LagEstimate | None, geometry: Geometry) -> StreamVerdict:
        """It is frozen where it stands still while all else says that the camera moves."""
        timeline = self.timeline
        witnesses = np.full((2, timeline.frames), np.nan)  # 1 for motion, 0 for rest, and NaN for no telling
        if pose:
            misses = self._agreement(depth, geometry).misses(pose.likely_lags[:, None])[:, 0]
            witnesses[0] = timeline.spread(np.heaviside(misses - 2 * tuning.MISS_RATIO * tuning.TRACK_NOISE_PX, 0))
        if depth:
            held = shifted(self._depth(geometry).steps("is_held"), timeline.spread(depth.likely_lags))
            changes = timeline.spread(timeline.means(held == 0) > tuning.SOME)
            # Leaves and walkers change the depth too, so alone it must show the camera's own motion.
            speed = np.linalg.norm([each.values for each in self._depth(geometry).motion[:3]], axis=0)
            moves = timeline.spread(timeline.means(speed * timeline.fps > tuning.MOVING_PX_PER_S) > tuning.HALF)
            witnesses[1] = np.where(self._has_relief(), changes & (moves | (witnesses[0] == 1)), np.nan)
        moving = np.fmin(*witnesses) == 1
        never = np.zeros(timeline.frames, bool)
        judgement = judge_freezes("video", self.scene.still, never, replace(self.scene, moving=moving), self.slip_s)
        decoded = [(*timeline.span(*blocks), 0) for blocks in runs(self.scene.decoded > 0).tolist()]
        share = float(timeline.spread(self.scene.decoded).mean())
        return StreamVerdict("video", timeline.frames, 0, share, decoded).judged([judgement])

    def _has_rows(self, stream: str, estimate: LagEstimate) -> np.ndarray:
        """A lag leaves frames at one end that the stream never reaches."""
        lags = self.repair.lags(stream, self.timeline.frames) + (estimate.lag or 0)
        return np.isfinite(shifted(np.zeros(self.timeline.frames), lags))

    def _verdict(self, stream: str, estimate: LagEstimate, others: list[Judgement]) -> StreamVerdict:
        limits = self.tolerances.limits(stream, self.timeline.fps)
        has_rows = self.timeline.means(~self._has_rows(stream, estimate)) == 0
        estimate = replace(estimate, lively=estimate.lively & has_rows, support=estimate.support * has_rows[:, None])
        lag = judge_lag(stream, estimate, self.scene.decoded, limits, self.slip_s)
        judgements = [lag, judge_gaps(stream, estimate, self.scene, limits, self.slip_s), *others]
        stretches = [(*self.timeline.span(each.start, each.end), each.lag) for each in estimate.stretches]
        verdict = StreamVerdict(
            stream, self.timeline.frames, estimate.lag, estimate.measured_share, stretches, estimate.windows()
        ).judged(judgements)
        if estimate.lag is None and not (verdict.findings or verdict.faults):
            is_still = self.scene.moving.sum() < self.timeline.fps
            reason = "the picture hardly moves" if is_still else "it seldom changes while the picture does"
            message = f"The {stream} stream's lag could not be measured: {reason}."
            return replace(verdict, findings=[Finding("info", Code.TOO_LITTLE_SIGNAL, message)])
        return verdict
