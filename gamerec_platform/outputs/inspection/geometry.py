"""Where tracked points went between two frames, against where the delivered files say that they should."""

from dataclasses import dataclass, replace

import numpy as np

from gamerec_platform.model.repair import Correction
from gamerec_platform.outputs.inspection.excerpts import Excerpt
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.steps.audit.lag.signals import Scene, at_every_frame, logged_poses
from gamerec_platform.steps.audit.reprojection import Camera, Pairs, Rays, errors
from gamerec_platform.steps.stored import TRACK_SIZE, Tracks


@dataclass(frozen=True)
class Paths:
    frames: tuple[int, int]
    went: str  # SVG paths, in percent of the picture
    should: str
    miss_px: float
    moved_px: float
    has_depth: bool


def tracked_paths(subject: Subject, excerpts: list[Excerpt]) -> list[Paths | None]:
    """For each excerpt, its typical moving pair of frames; in a fault, if it holds one."""
    if not (subject.audit["has_pose"] and "tracks" in subject.evidence and subject.clock.frames > 1):
        return [None] * len(excerpts)
    scene, (camera, has_depth) = Scene.read(subject.picture, subject.evidence_fps), _as_delivered(subject)
    tracks = Tracks.read(subject.evidence["tracks"], scene.timeline.blocks, scene.timeline.fps)
    every = Pairs.of(tracks, np.zeros(scene.timeline.blocks, int), scene.is_clear).with_depth(has_depth)
    logged = at_every_frame(logged_poses(subject.rows, subject.clock.frames), scene.timeline.fps)[0]
    allowed, is_faulty = subject.lags("pose", "aligned"), np.zeros(subject.clock.frames, bool)
    for span in (span for stream in ("pose", "depth") for span in subject.spans(stream)):
        is_faulty[span.start : span.end] |= span.kind in ("faulty", "allowed", "repaired")

    def typical(excerpt: Excerpt) -> Paths | None:
        pairs = every[((excerpt.start <= every.frames) & (every.frames < excerpt.end)).all(axis=1) & (every.flow > 0)]
        pairs = pairs[inside] if (inside := is_faulty[pairs.frames].all(axis=1)).any() else pairs
        if not len(pairs):
            return None
        poses, readings = pairs.poses(logged, allowed[pairs.frames[:, :1]]), (camera, replace(camera, is_sheared=True))
        misses = [errors(pairs, poses, each)[:, 0] for each in readings]
        best = int(np.argmin(np.nansum(misses, axis=1)))
        if not len(known := np.flatnonzero(np.isfinite(misses[best]))):
            return None
        brisk = known[pairs.flow[known] >= np.median(pairs.flow[known])]
        block = brisk[np.argsort(misses[best][brisk])[len(brisk) // 2], None]
        sizes = np.append(misses[best][block], pairs.flow[block]) * subject.audit["width"] / TRACK_SIZE[0]
        return _paths(pairs[block], poses[block], readings[best], *sizes.tolist())

    return list(map(typical, excerpts))


def _as_delivered(subject: Subject) -> tuple[Camera, bool]:
    """And whether its depth counts. What the files do not declare, a lens or a scale, is taken as measured."""
    audit, found = subject.audit, next(iter(subject.judged.get("geometry", ())), {})
    size = np.array([audit["width"], audit["height"]])
    focal = np.divide([audit["fx"], audit["fy"]], subject.repair.correction.focal_ratio) if audit["fx"] else None
    fx, fy = (found.get("focal_px") or size[0] / 2 if focal is None else focal) / size * TRACK_SIZE
    cx, cy = np.array([audit["cx"], audit["cy"]] if audit["fx"] else size / 2) / size * TRACK_SIZE
    scale = None if found.get("cause") == "scale" else found.get("depth_scale")
    has_depth = bool(scale or (audit["depth_has_scale"] and audit["pose_is_metric"]))
    return Camera((fx, fy), (cx, cy), subject.recording.depth, Correction(depth_scale=scale)), has_depth


def _paths(pair: Pairs, poses: np.ndarray, camera: Camera, miss_px: float, moved_px: float) -> Paths:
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
    return Paths(tuple(pair.frames[0].tolist()), lines(end), lines(should), miss_px, moved_px, bool(pair.has_depth[0]))
