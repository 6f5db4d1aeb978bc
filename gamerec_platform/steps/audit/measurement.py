"""Measure every stream against the picture. docs/sync-audit.md explains the method."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import flags_in, logged_poses, pose_steps, runs, shifted, sums_in
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.memory import FRAME_BYTES, make_room
from gamerec_platform.model.recording import Clock, DepthEncoding
from gamerec_platform.model.repair import Repair
from gamerec_platform.steps import tuning
from gamerec_platform.steps.audit import rows as own_rows
from gamerec_platform.steps.audit.agreement import Agreement, mismatch
from gamerec_platform.steps.audit.depth import DepthEvidence, supported
from gamerec_platform.steps.audit.geometry import Geometry, Rival, describe, fit
from gamerec_platform.steps.audit.hand import input_verdict
from gamerec_platform.steps.audit.lag.estimate import LagEstimate, search
from gamerec_platform.steps.audit.lag.scoring import Scores, score_channels
from gamerec_platform.steps.audit.lag.signals import (
    Motion,
    PictureMotion,
    Timeline,
    at_every_frame,
    pose_channels,
    pose_motion,
)
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.proof import Witness, stream_verdict, suspect_stretches, wrong_stretches
from gamerec_platform.steps.audit.reprojection import Camera, Pairs
from gamerec_platform.steps.audit.verdicts import Fault, StreamVerdict, span_text
from gamerec_platform.steps.scenes.cuts import cut_frames
from gamerec_platform.steps.scenes.marks import Scenes
from gamerec_platform.steps.tracks import TRACK_SIZE, Tracks


@dataclass(frozen=True)
class Delivered:
    """What the scan and the logs gave."""

    evidence: dict[str, pa.Table]
    rows: pa.Table
    clock: Clock
    fps: float  # The rate that the evidence's blocks were made for.
    streams: Collection[str]
    lens: tuple[float, float, float, float] | None = None  # fx, fy, cx, cy in shares of the picture's width and height
    aspect: float = TRACK_SIZE[0] / TRACK_SIZE[1]
    encoding: DepthEncoding | None = None
    is_depth_metric: bool = False
    is_pose_metric: bool = False
    telemetry: Mapping[str, pa.Table] = field(default_factory=dict)
    damaged: Mapping[str, np.ndarray] = field(default_factory=dict)  # The frames that the decoder concealed, by stream.
    input_times_s: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def claims_metres(self) -> bool:
        return self.is_depth_metric and self.is_pose_metric


@dataclass(frozen=True)
class Measured:
    streams: dict[str, StreamVerdict]
    scenes: Scenes
    cuts: np.ndarray
    geometry: Geometry | None = None
    zoomed: np.ndarray | None = None  # For each frame 1, 0, or NaN where the lens is not known.
    findings: list[Finding] = field(default_factory=list)  # about no one stream


def measure(delivered: Delivered, options: Options, repair: Repair) -> Measured:
    picture, rows = delivered.evidence["picture"], repair.rows(delivered.rows)
    scenes = Scenes.of(picture, rows, delivered.telemetry, delivered.clock.fps)
    if len(picture) < 2:
        nothing = np.zeros(len(picture), bool)
        return Measured({name: StreamVerdict(name, nothing) for name in ("video", *delivered.streams)}, scenes, nothing)
    return Measurement(delivered, options, repair, scenes).result()


class Measurement:
    """The pose comes first, since it is a second and much cleaner account of the view's motion for the other two."""

    def __init__(self, delivered: Delivered, options: Options, repair: Repair, scenes: Scenes) -> None:
        self.delivered, self.scenes, picture = delivered, scenes, delivered.evidence["picture"]
        self.rows = Repair(shifts=repair.shifts, stretches=repair.stretches).rows(delivered.rows)
        timeline = Timeline(len(picture), delivered.fps, options)
        self.tracks = Tracks.read(delivered.evidence["tracks"], timeline.blocks, timeline.fps)
        self.cuts = cut_frames(picture, self.tracks, repair.rows(delivered.rows), timeline.fps)
        is_faint = PictureMotion.read(picture, timeline).is_faint
        self.timeline = timeline = replace(timeline, cuts=timeline.means(self.cuts) > 0, faint=is_faint)
        self.picture = PictureMotion.read(picture, timeline)
        self.logged = logged_poses(self.rows, timeline.frames)
        self.poses, self.is_filled = at_every_frame(self.logged, timeline)
        fx, fy, cx, cy = np.multiply(delivered.lens or (0.5, 0.5 * delivered.aspect, 0.5, 0.5), TRACK_SIZE * 2)
        self.declared = Camera((fx, fy), (cx, cy), delivered.encoding, repair.correction)
        self.depth = DepthEvidence(delivered.evidence, repair.lags("depth", timeline.frames), repair.correction)
        self._last_pairs: tuple[np.ndarray, Pairs] | None = None  # With their lags, which seldom change.

    def result(self) -> Measured:
        views, streams, verdicts = [self.picture.motion], self.delivered.streams, dict[str, StreamVerdict]()
        depth, pose, zoomed, misread = None, None, None, list[Rival]()
        if "depth" in streams:
            depth = self.depth.estimate(views, self.timeline)
            if misread := self.depth.misreadings(self.declared, depth, self.picture):
                self.declared = misread[-1].camera
                self.depth = replace(self.depth, correction=self.declared.correction)
                depth = self.depth.estimate(views, self.timeline)
        geometry = Geometry(self.declared)
        if "pose" in streams:
            pose, geometry = self._pose_estimate(depth)
            had_depth, first_lag = self._pairs(depth).has_depth, depth.lag if depth else None
            verdicts["pose"], zoomed = self._pose_verdict(pose, depth, geometry)
            views += self._pose_views(pose, verdicts["pose"], geometry)
            depth = depth and self.depth.estimate(views, self.timeline)
            is_changed = not np.array_equal(self._pairs(depth).has_depth, had_depth)
            if is_changed or verdicts["pose"].faults or (depth and depth.lag != first_lag):
                again = self._fit(pose, depth, verdicts["pose"].faults)
                # Little may be left outside the faults, and too little to fix the depth's scale.
                is_enough = again.depth_scale or not (again.has_depth and verdicts["pose"].faults)
                geometry = again if again.is_explained and is_enough else geometry
                verdicts["pose"], zoomed = self._pose_verdict(pose, depth, geometry)
        if depth:
            verdicts["depth"] = self._depth_verdict(depth, pose, views, geometry)
        video = self._video_verdict(pose, depth, geometry)
        depth = pose = self._last_pairs = None  # The input's tables of blocks by lags need their memory.
        make_room(self.timeline.frames * FRAME_BYTES)
        if "input" in streams:
            verdicts["input"] = input_verdict(self.rows, views, self.picture, self.scenes, self.cuts)
        verdicts["video"] = video

        geometry, notes = replace(geometry, changes=(*misread, *geometry.changes)), []
        applied = self.declared.correction.depth_scale or 1
        for blamed, cause, finding in describe(geometry, self.delivered.claims_metres, applied, self.timeline.options):
            notes += [] if blamed else [finding]
            for stream in blamed:
                fault = Fault(finding, 0, self.timeline.frames, cause=cause)
                verdicts[stream] = replace(verdicts[stream], faults=[*verdicts[stream].faults, fault])
        return Measured(verdicts, self.scenes, self.cuts, geometry, zoomed if geometry.is_explained else None, notes)

    # The pose
    def _pairs_at(self, depth_lags: np.ndarray) -> Pairs:
        lags = depth_lags + self.depth.shifts[:: self.timeline.block]
        if self._last_pairs and np.array_equal(self._last_pairs[0], lags):
            return self._last_pairs[1]
        is_usable = self.picture.is_clear & (self.timeline.means(self.scenes.shows_no_world) == 0)
        scales, options = self.rows["focal_scale"].to_numpy(), self.timeline.options
        pairs = Pairs.of(self.tracks, lags, is_usable, options, self.delivered.encoding, scales)
        self._last_pairs = lags, pairs
        return pairs

    def _pairs(self, depth: LagEstimate | None) -> Pairs:
        """Depth that matches at no lag is tried as it comes, since it may follow another curve."""
        if depth is None:
            return self._pairs_at(np.zeros(self.timeline.blocks, int)).with_depth(False)
        return self._pairs_at(depth.likely_lags).with_depth(depth.lag is None or supported(depth))

    def _agreement(self, depth: LagEstimate | None, geometry: Geometry) -> Agreement:
        return Agreement(self._pairs(depth).with_depth(geometry.has_depth), self.poses, geometry.camera)

    def _pose_estimate(self, depth: LagEstimate | None) -> tuple[LagEstimate, Geometry]:
        """A lag without the depth, then the geometry at that lag, then the lag again with all of it."""

        def score(agreement: Agreement, timeline: Timeline) -> Scores:
            motion = pose_motion(agreement.camera.correction.pose(self.poses), timeline.options)
            scores = score_channels(pose_channels(motion, self.picture.motion), timeline)
            agreement.add_scores(scores.likelihood, timeline)
            return scores

        rough, logged = (
            Agreement(self._pairs(None), self.poses, self.declared),
            pose_motion(self.poses, self.timeline.options),
        )
        first = search(lambda at: score(rough, at), [self.picture.motion], [*logged], self.timeline)
        geometry, timeline = self._fit(first, depth), first.timeline
        del first, logged
        make_room(timeline.frames * FRAME_BYTES)
        return LagEstimate.of(score(self._agreement(depth, geometry), timeline), timeline), geometry

    def _fit(self, pose: LagEstimate, depth: LagEstimate | None, faults: Sequence[Fault] = ()) -> Geometry:
        """Outside the faults that no lag explains."""
        pairs = self._pairs(depth)
        poses = pairs.poses(self.poses, pose.likely_lags[:, None])
        poses[self._is_guessed(pairs, pose) | self._blocks_in([f.seen for f in faults if f.lag is None])] = np.nan
        found = fit(pairs, poses, self.declared, self.delivered.lens is not None)
        # Depth would keep time whatever its curve. If it does not, and does not fit as it is, it tells nothing.
        is_foreign = (
            depth and depth.lag is None and (found.causes or found.explained_share < pairs.options.untimed_share)
        )
        return self._fit(pose, None, faults) if is_foreign else found

    def _blocks_in(self, spans: Sequence[tuple[int, int]] | np.ndarray) -> np.ndarray:
        return self.timeline.means(flags_in(self.timeline.frames, spans)) > 0

    def _is_guessed(self, pairs: Pairs, pose: LagEstimate) -> np.ndarray:
        """The blocks that begin or end far from any row of a slow log. They prove no fault."""
        ends = pairs.frames[..., None] + pose.likely_lags[:, None, None] + np.arange(-1, 2)
        return self.is_filled.take(ends, mode="clip").all(axis=2).any(axis=1)

    def _pose_stands(self, pose: LagEstimate) -> np.ndarray:
        steps = shifted(pose_steps(self.logged).T, pose.lag or 0)
        return ~np.nan_to_num(steps).any(axis=1) & np.isfinite(steps).any(axis=1)

    def _pose_verdict(
        self, pose: LagEstimate, depth: LagEstimate | None, geometry: Geometry
    ) -> tuple[StreamVerdict, np.ndarray]:
        timeline, on_time = self.timeline, geometry.camera.correction.pose(shifted(self.poses, pose.lag or 0))
        stands = own_rows.standstills(self._pose_stands(pose), self.picture.moving, timeline)
        has_paused = own_rows.goes_on_seamlessly(stands, on_time, self.picture)
        words = "The pose stream rests {} and then carries on, as it does behind a map or a video."
        findings = [
            Finding("info", Code.STREAM_PAUSED, words.format(span_text(start, end, timeline.fps)), start, end)
            for start, end in stands[has_paused].tolist()
            if end - start >= timeline.options.longest_lapse_s * timeline.fps
        ]
        faults = own_rows.frozen("pose", stands[~has_paused], timeline)

        agreement = self._agreement(depth, geometry)
        explained, failing, is_zoomed, is_unzoomed = agreement.blocks(pose.likely_lags)
        failing &= ~self._is_guessed(agreement.pairs, pose) & ~self._blocks_in(stands)
        if pose.drifts:  # No one lag explains a block in which it changes.
            lags = np.pad(pose.likely_lags, 1, mode="edge")
            failing &= lags[:-2] == lags[2:]
        for wrong, reach in wrong_stretches(Witness(explained, failing & ~timeline.faint), timeline):
            part = agreement.late_part(np.arange(wrong.start, wrong.end), timeline)
            seen = timeline.span(wrong.start, wrong.end)
            first, last = own_rows.through_standstills(seen, on_time)
            faults.append(mismatch("pose", seen, (min(first, reach[0]), max(last, reach[1])), timeline.fps, part))

        nats = agreement.position_nats(pose.likely_lags, timeline)
        nats[self._is_guessed(agreement.pairs, pose) | self._blocks_in([(f.start, f.end) for f in faults])] = 0
        suspects = suspect_stretches(nats, timeline)
        for late, reach in suspects:
            if late.support >= timeline.proving_nats + np.log(len(timeline.lags)):
                part = "position", late.lag + int(pose.likely_lags[late.start])
                faults.append(mismatch("pose", timeline.span(late.start, late.end), reach, timeline.fps, part))

        witness = Witness((explained | pose.showing) & ~failing, failing)
        if np.isnan(self.poses[:, :3]).all():  # Without positions, only its turns can be held against the picture.
            witness = Witness.of(pose, [self.picture.motion], self.picture)
        elif not geometry.is_explained:
            witness = Witness(np.zeros_like(failing), failing)
            message = "The pose keeps time, but too few points could be followed and explained to confirm its geometry."
            findings += [Finding("warning", Code.TOO_LITTLE_SIGNAL, message)] if pose.lag is not None else []
        zoomed = timeline.spread(is_zoomed & ~self._blocks_in([(fault.start, fault.end) for fault in faults]))
        pairs = agreement.pairs.frames
        is_unknown = own_rows.of_unknown_lens(self.cuts, zoomed, pairs[explained], pairs[is_unzoomed], timeline)
        unsound = flags_in(timeline.frames, stands[~has_paused]) | np.isnan(self.poses[:, 3]) | zoomed | is_unknown
        unsound |= flags_in(timeline.frames, [reach for _, reach in suspects])
        verdict = stream_verdict("pose", pose, witness, self.scenes, unsound, faults, findings)
        return self._with_parts(verdict, agreement, on_time), np.where(is_unknown & ~zoomed, np.nan, zoomed)

    def _with_parts(self, verdict: StreamVerdict, agreement: Agreement, on_time: np.ndarray) -> StreamVerdict:
        """With a lag in one part throughout, the whole pose only seems to slip between the two."""
        timeline, whole, part = self.timeline, (0, self.timeline.frames), None
        is_wrong = flags_in(timeline.frames, [(fault.start, fault.end) for fault in verdict.faults if fault.cause])
        if is_wrong.mean() > timeline.options.explained_share:
            part = agreement.late_part(np.arange(timeline.blocks), timeline)
        if part:
            fault = mismatch("pose", whole, whole, timeline.fps, part)
            return replace(verdict, lag_frames=part[1], faults=[fault], findings=[])
        counts = verdict.is_aligned & ~self.scenes.shows_no_world
        leaps = own_rows.unseen_leaps(on_time, self.picture) & counts
        is_spike = own_rows.spikes(on_time, timeline.options) & counts
        faults = [*verdict.faults, *own_rows.leap_faults(leaps, is_spike, on_time, timeline)]
        is_lone = leaps & ~np.roll(leaps, 1) & ~np.roll(leaps, -1) & (self.picture.coherence >= tuning.MIN_COHERENCE)
        return replace(verdict, faults=faults, shown=verdict.shown & ~is_lone & ~np.roll(is_lone, 1))

    def _pose_views(self, pose: LagEstimate, verdict: StreamVerdict, geometry: Geometry) -> list[Motion]:
        if pose.lag is None:
            return []
        lags = self.timeline.spread(np.where(self.picture.decoded, pose.block_lags, np.nan))
        lags[flags_in(len(lags), [(fault.start, fault.end) for fault in verdict.faults if fault.lag is None])] = np.nan
        return [pose_motion(geometry.camera.correction.pose(self.poses), self.timeline.options).on_time(lags)]

    # The depth
    def _depth_verdict(
        self, depth: LagEstimate, pose: LagEstimate | None, views: list[Motion], geometry: Geometry
    ) -> StreamVerdict:
        """Where it matches at no lag, it is at fault if it also spoils what the pose alone explains."""
        timeline, witness = self.timeline, Witness.of(depth, views, self.picture)
        stuck = shifted(
            (self.depth.steps("is_held") == 1) & self.depth.has_relief(self.tracks, timeline), depth.lag or 0
        )
        moving = self.picture.moving & ~self.scenes.stands & ~(self._pose_stands(pose) if pose else np.False_)
        stands = own_rows.standstills(stuck == 1, moving, timeline)
        # Close to a wall the depth hardly changes, but its edges still keep time.
        stands = stands[2 * sums_in(timeline.spread(depth.showing), stands) < np.diff(stands)[:, 0]]
        faults = own_rows.frozen("depth", stands, timeline)
        if pose and views[1:] and (in_question := ~supported(depth) & ~self._blocks_in(stands)).any():
            failing = (
                Agreement(self._pairs_at(depth.likely_lags), self.poses, geometry.camera)
                .blocks(pose.likely_lags)
                .failing
            )
            failing &= in_question & np.isfinite(timeline.means(views[1].turn_left.values))
            for wrong, reach in wrong_stretches(Witness(depth.showing, failing), timeline):
                faults.append(mismatch("depth", timeline.span(wrong.start, wrong.end), reach, timeline.fps))
        is_blank = self.depth.column("is_blank")
        faults += own_rows.blank_faults((is_blank == 1) & ~self.scenes.shows_no_world, self.picture)
        unsound = flags_in(timeline.frames, stands) | (is_blank != 0) | self.depth.is_unchecked
        return stream_verdict("depth", depth, witness, self.scenes, unsound, faults)

    # The picture
    def _video_verdict(self, pose: LagEstimate | None, depth: LagEstimate | None, geometry: Geometry) -> StreamVerdict:
        """It is frozen where it stands still while all else says that the camera moves."""
        timeline, picture = self.timeline, self.picture
        witnesses = np.full((2, timeline.frames), np.nan)  # 1 for motion, 0 for rest, and NaN for no telling
        if pose:
            misses = self._agreement(depth, geometry).misses(pose.likely_lags[:, None])[:, 0]
            witnesses[0] = timeline.spread(
                np.heaviside(misses - 2 * timeline.options.miss_ratio * tuning.TRACK_NOISE_PX, 0)
            )
        if depth:
            changes, travels = self.depth.activity(depth)
            # Leaves and walkers change the depth too, so alone it must show the camera's own motion.
            moves = changes & (travels | (witnesses[0] == 1))
            witnesses[1] = np.where(self.depth.has_relief(self.tracks, timeline), moves, np.nan)
        camera = np.fmin(*witnesses)
        stands = own_rows.standstills(
            picture.still, np.where(np.isnan(camera), self.scenes.steers, camera == 1), timeline
        )
        (starts, ends), is_new = stands.T, picture.jumps & (picture.coherence < tuning.SHAKEN_COHERENCE)
        # A menu begins with a new screen. A hand may move only a cursor, but then the picture goes on where it stood.
        is_frozen = ~(is_new[starts - 1] | is_new[starts - 2])
        is_frozen &= np.isfinite(camera[(starts + ends) // 2]) | (picture.moving[starts - 2] & picture.jumps[ends])
        # In the dark, a moving picture changes as little as a still one does. Only a frozen one does not change at all.
        is_frozen &= 2 * sums_in(picture.change < tuning.FROZEN_CHANGE, stands) > ends - starts
        decoded = timeline.spread(picture.decoded)
        stretches = [(start, end, 0) for start, end in runs(decoded).tolist()]
        faults = own_rows.frozen("video", stands[is_frozen], timeline)
        shown = decoded & ~flags_in(timeline.frames, stands)
        return StreamVerdict("video", shown, 0, float(decoded.mean()), stretches, faults=faults)
