"""Audit a capture without writing it to files."""

from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from gamerec_platform.model.findings import Finding
from gamerec_platform.model.schemas import FRAMES, conform
from gamerec_platform.steps.audit import decide
from gamerec_platform.steps.audit.lag import measure
from gamerec_platform.steps.audit.lag.estimate import StreamSync, Tolerances
from gamerec_platform.steps.scan.evidence import EvidenceCollector

_EVIDENCE = {}


@dataclass(frozen=True)
class Judged:
    status: str
    syncs: dict[str, StreamSync]
    findings: list[Finding]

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


def evidence_of(c, depth=True):
    """Faults in the logs leave the pixels as they are, so their evidence is gathered once."""
    key = (c.fps, c.rgb[:, ::9, ::9].tobytes(), depth and c.depth_m[:, ::9, ::9].tobytes())
    if key not in _EVIDENCE:
        collector = EvidenceCollector(float(c.fps))
        with one_thread():
            for frame, (rgb, metres) in enumerate(zip(c.rgb, c.depth_m, strict=True)):
                codes = (np.log1p(metres / 0.75) * 123).clip(0, 1023).astype(np.uint16) if depth else None
                collector.add(frame, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), codes)
            _EVIDENCE[key] = collector.finish(len(c))
    return _EVIDENCE[key]


def rows_of(c, pose=True):
    columns = {
        "frame": np.arange(len(c)),
        "keys": pa.array([sorted(held) for held in c.keys], pa.list_(pa.string())),
        "mouse_dx": c.mouse[:, 0].astype(float),
        "mouse_dy": c.mouse[:, 1].astype(float),
        "is_duplicate": np.zeros(len(c), bool),
        "follows_pause": np.zeros(len(c), bool),
    }
    if pose:
        columns |= dict(zip(("pos_x", "pos_y", "pos_z"), c.position_m.T, strict=True))
        columns |= {"yaw_deg": c.yaw_deg, "pitch_deg": c.pitch_deg}
    return conform(FRAMES, columns, session_id=c.name)


def judge(c, streams=("depth", "pose", "input"), **tolerances):
    evidence, rows = evidence_of(c, "depth" in streams), rows_of(c, "pose" in streams)
    syncs = measure(evidence, rows, float(c.fps), streams, Tolerances(**tolerances))
    findings = [finding for sync in syncs.values() for finding in sync.findings]
    status, reasons = decide(findings, syncs, quick=False)
    return Judged(status, syncs, [*findings, *reasons])
