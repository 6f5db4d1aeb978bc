"""Where tracked points went between two frames, against where the delivered files say that they should."""

from dataclasses import dataclass, replace

import numpy as np

from gamerec_platform.model.columns import flags_in, logged_poses
from gamerec_platform.model.repair import Correction
from gamerec_platform.outputs.inspection.excerpts import PreviewSpan
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.steps.audit.lag.signals import PictureMotion, Timeline, at_every_frame
from gamerec_platform.steps.audit.reprojection import Camera, Pairs, Rays, errors, limits
from gamerec_platform.steps.tracks import TRACK_SIZE, Tracks

# Tracked points hardly notice these faults, and would show a clean match. The depth's outlines show them.
MISPLACED = {"depth_upside_down", "depth_mirrored", "depth_place", "depth_z_buffer"}


@dataclass(frozen=True)
class Paths:
    frames: tuple[int, int]
    went: str  # SVG paths, in percent of the picture
    should: str
    miss_px: float
    allowed_px: float
    moved_px: float
    has_depth: bool


def tracked_paths(subject: Subject, excerpts: list[PreviewSpan]) -> list[Paths | None]:
    """For each excerpt, its typical moving pair of frames; in a fault, if it holds one."""
    causes = {row["cause"] for table in ("geometry", "corrections") for row in subject.judged.get(table, ())}
    if (
        not (subject.audit["has_pose"] and len(subject.evidence["tracks"]) and subject.clock.frames > 1)
        or causes & MISPLACED
    ):
        return [None] * len(excerpts)
    timeline, (camera, has_depth) = (
        Timeline(subject.clock.frames, subject.evidence_fps, subject.options),
        _as_delivered(subject),
    )
    tracks, picture = (
        Tracks.read(subject.evidence["tracks"], timeline.blocks, timeline.fps),
        PictureMotion.read(subject.picture, timeline),
    )
    scales, encoding = subject.rows["focal_scale"].to_numpy(), subject.recording.depth
    every = Pairs.of(tracks, np.zeros(timeline.blocks, int), picture.is_clear, timeline.options, encoding, scales)
    every, logged = (
        every.with_depth(has_depth),
        at_every_frame(logged_poses(subject.rows, timeline.frames), timeline)[0],
    )
    allowed, spans = subject.lags("pose", "aligned"), [*subject.spans("pose"), *subject.spans("depth")]
    is_faulty = flags_in(
        timeline.frames, [span[:2] for span in spans if span.kind in ("faulty", "allowed", "repaired")]
    )

    def typical(excerpt: PreviewSpan) -> Paths | None:
        pairs = every[((excerpt.start <= every.frames) & (every.frames < excerpt.end)).all(axis=1) & (every.flow > 0)]
        in_fault = is_faulty[pairs.frames].all(axis=1)
        pairs = pairs[in_fault if in_fault.any() else ~subject.is_zoomed[pairs.frames[:, 0]]]
        if not len(pairs):
            return None
        poses, readings = pairs.poses(logged, allowed[pairs.frames[:, :1]]), (camera, replace(camera, is_sheared=True))
        misses = [errors(pairs, poses, each)[:, 0] for each in readings]
        best = int(np.argmin(np.nansum(misses, axis=1)))
        if not len(known := np.flatnonzero(np.isfinite(misses[best]))):
            return None
        brisk = known[pairs.flow[known] >= np.median(pairs.flow[known])]
        block = brisk[np.argsort(misses[best][brisk])[len(brisk) // 2], None]
        sizes = np.concatenate([misses[best][block], limits(pairs[block], readings[best])[0], pairs.flow[block]])
        return _paths(
            pairs[block], poses[block], readings[best], (sizes * subject.audit["width"] / TRACK_SIZE[0]).tolist()
        )

    return list(map(typical, excerpts))


def _as_delivered(subject: Subject) -> tuple[Camera, bool]:
    """And whether its depth counts. What the files do not declare, a lens or a scale, is taken as measured."""
    audit, found, done = subject.audit, next(iter(subject.judged.get("geometry", ())), {}), subject.repair.correction
    size = np.array([audit["width"], audit["height"]])
    focal, centre = np.full(2, found.get("focal_px") or size[0] / 2), size / 2
    if audit["fx"]:
        focal = np.array([audit["fx"], audit["fy"] / done.aspect_ratio]) / done.focal_ratio
        centre = np.array([audit["cx"], audit["cy"]]) - done.centre_shift * size
    (fx, fy), (cx, cy) = np.array([focal, centre]) / size * TRACK_SIZE
    scale = None if found.get("cause") == "scale" else found.get("depth_scale")
    has_depth = bool(scale or (audit["depth_has_scale"] and audit["pose_is_metric"]))
    return Camera((fx, fy), (cx, cy), subject.recording.depth, Correction(depth_scale=scale)), has_depth


def _paths(pair: Pairs, poses: np.ndarray, camera: Camera, sizes_px: list[float]) -> Paths:
    rays = Rays.of(pair, poses, camera)
    near = rays.nearness.clip(*pair.nearness(camera)[:, :, None])
    off = [
        (off + near * slide) / (rays.ahead + near * rays.closer).clip(0.01)
        for off, slide in zip(rays.off, rays.slide, strict=True)
    ]
    start, end = pair.points[0][:, pair.used[0]]

    def lines(ends: np.ndarray) -> str:
        points = np.hstack([start, ends]) / (TRACK_SIZE * 2) * 100
        return "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*each) for each in points.clip(-200, 300))

    should = end + np.stack(off, axis=-1)[0, 0, pair.used[0]]
    miss_px, allowed_px, moved_px = sizes_px
    return Paths(
        tuple(pair.frames[0].tolist()),
        lines(end),
        lines(should),
        miss_px,
        allowed_px,
        moved_px,
        bool(pair.has_depth[0]),
    )
