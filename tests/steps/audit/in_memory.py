"""Audit a capture without writing it to files."""

from contextlib import contextmanager
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from gamerec_platform.model.findings import Finding
from gamerec_platform.model.recording import Clock, DepthEncoding
from gamerec_platform.model.schemas import FRAMES, conform
from gamerec_platform.steps.audit import judging
from gamerec_platform.steps.audit.measurement import Delivered, Measured
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.scan.evidence import EvidenceCollector
from tests.recorder.capture import focal_px

ENCODING = DepthEncoding(
    transform=2, k=4000, top_code=1023, max_valid_code=1022, far_m=3000, near_plane_cm=3, has_scale=True
)
_EVIDENCE = {}


@dataclass(frozen=True)
class Judged:
    status: str
    measured: Measured
    findings: list[Finding]
    is_proved: np.ndarray

    @property
    def syncs(self):
        return {stream: verdict for stream, verdict in self.measured.streams.items() if stream != "video"}

    @property
    def lags(self):
        return {stream: sync.lag_frames for stream, sync in self.syncs.items()}

    def codes(self, severity):
        return [finding.code for finding in self.findings if finding.severity == severity]


@contextmanager
def one_thread():
    """As in a scan's child process. On such small arrays, more threads only spin."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        yield
    cv2.setNumThreads(threads)


def show(collector, frame, luma, codes):
    picture = None if luma is None else collector.picture_glance(frame, luma)
    collector.add(frame, picture, None if codes is None else collector.depth_glance(frame, codes))


def evidence_of(c, depth=True):
    """Faults in the logs leave the pixels as they are, so their evidence is gathered once."""
    key = (c.fps, c.rgb[:, ::9, ::9].tobytes(), depth and c.depth_m[:, ::9, ::9].tobytes())
    if key not in _EVIDENCE:
        collector = EvidenceCollector(float(c.fps))
        with one_thread():
            for frame, (rgb, metres) in enumerate(zip(c.rgb, c.depth_m, strict=True)):
                show(collector, frame, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), ENCODING.codes(metres) if depth else None)
            _EVIDENCE[key] = collector.finish(len(c))
    return _EVIDENCE[key]


def rows_of(c, streams=("pose", "input")):
    columns = {"frame": np.arange(len(c))} | dict.fromkeys(("is_duplicate", "follows_pause"), np.zeros(len(c), bool))
    if "input" in streams:
        before = [set(), *c.keys[:-1]]
        lists = {
            "keys": c.keys,
            "keys_down": map(set.difference, c.keys, before),
            "keys_up": map(set.difference, before, c.keys),
        }
        columns |= {name: pa.array(map(sorted, sets), pa.list_(pa.string())) for name, sets in lists.items()}
        columns |= dict(zip(("mouse_dx", "mouse_dy"), c.mouse.T.astype(float), strict=True))
    if "pose" in streams:
        columns |= dict(zip(("pos_x", "pos_y", "pos_z"), c.position_m.T, strict=True))
        columns |= {"yaw_deg": c.yaw_deg, "pitch_deg": c.pitch_deg}
    return conform(FRAMES, columns, session_id=c.name)


def delivered(c, streams=("depth", "pose", "input"), **changes):
    (height, width), fps = c.rgb.shape[1:3], float(c.fps)
    lens = (*np.divide(focal_px(width, height), (width, height)), 0.5, 0.5)
    evidence, rows, clock = (
        evidence_of(c, "depth" in streams),
        rows_of(c, streams),
        Clock(np.arange(len(c) + 1) / fps, fps),
    )
    files = Delivered(evidence, rows, clock, fps, streams, lens, width / height, ENCODING, True, True)
    return replace(files, **changes)


def judge_files(files, repair=False, salvage=False, **tolerances):
    with one_thread():
        found = judging.judge(files, Options(**tolerances), repair=repair, salvage=salvage)
    return Judged(found.status, found.mended.measured, found.findings, found.is_proved)


def judge(c, streams=("depth", "pose", "input"), **tolerances):
    return judge_files(delivered(c, streams), **tolerances)


def mend(files, salvage=False):
    with one_thread():
        return judging.judge(files, Options(), repair=True, salvage=salvage).mended
