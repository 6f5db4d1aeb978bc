"""Find where a stream stands still while the picture moves."""

import numpy as np

from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.audit.lag.timeline import runs
from gamerec_platform.audit.lag.wording import span_text
from gamerec_platform.findings import Finding, Severity

MOVING_SHARE = 0.5  # of the slip limit: a freeze is no less one because the player rested in it
NOTICEABLE_S = 1.0


def freezes(stream: str, stuck: np.ndarray, scene: Scene, slip_s: float) -> list[Finding]:
    """`stuck` marks the steps in which the stream repeats itself."""
    frames, fps = scene.timeline.frames, scene.timeline.fps
    limit = min(slip_s * fps, frames) - 2  # a freeze of n frames has n − 1 steps
    spans = runs(stuck)
    moved = np.diff(np.append(0, np.cumsum(scene.moving))[spans], axis=1)[:, 0]
    findings = []
    for (start, end), steps in zip(
        spans[moved >= NOTICEABLE_S * fps].tolist(), moved[moved >= NOTICEABLE_S * fps], strict=True
    ):
        severity: Severity = "error" if end - start >= limit and steps >= MOVING_SHARE * limit else "warning"
        message = f"The {stream} stream is frozen {span_text(start, end + 1, fps)} while the picture moves."
        findings.append(Finding(severity, "stream_frozen", message, start, end + 1))
    return findings
