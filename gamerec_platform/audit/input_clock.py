"""Tell a short forward jump of an input log's clock from a logger that ran on after the video."""

import numpy as np
import pyarrow as pa

from gamerec_platform.audit.lag import StreamSync
from gamerec_platform.audit.lag.scene import Scene
from gamerec_platform.findings import Code, Finding
from gamerec_platform.session import Clock

OVERRUN_S = 0.2
SURE_OVERRUN_S = 2.0  # a shorter silence is common in sound play, so the input must be seen to slip after it too
GAP_SHARE, GAP_SLACK_S = 0.7, 1.0  # a player may rest at the jump, and at the end of the log
MOVING_SHARE = 0.5


def find_jump(events: pa.Table, sync: StreamSync, picture: pa.Table, clock: Clock) -> Finding | None:
    """A jump leaves a silence in mid-play, the log that much too long, and no input on time after it."""
    times_s = np.sort(events["t_s"].to_numpy())
    if not times_s.size or (overrun_s := times_s[-1] - clock.edges_s[-1]) <= OVERRUN_S:
        return None
    measured = [window for window in sync.windows if window.lag_frames is not None]
    on_time = [window.start_frame for window in measured if window.lag_frames == measured[0].lag_frames]
    frames, gaps_s = clock.frame_at(times_s), np.diff(times_s)
    fits = (gaps_s >= GAP_SHARE * overrun_s) & (gaps_s <= overrun_s / GAP_SHARE + GAP_SLACK_S)
    places = np.flatnonzero(fits & (frames[:-1] >= max(on_time, default=0)) & (frames[:-1] < clock.frames - 1))
    moving = Scene.read(picture, clock.fps).moving
    for place in places[np.argsort(-gaps_s[places])]:
        start = int(frames[place]) + 1
        slips = any((finding.end_frame or 0) > start and finding.severity != "info" for finding in sync.findings)
        if (slips or overrun_s >= SURE_OVERRUN_S) and moving[
            start : max(frames[place + 1], start + 1)
        ].mean() >= MOVING_SHARE:
            message = (
                f"The input's clock seems to jump ahead by {gaps_s[place]:.1f} s at {times_s[place]:.1f} s: the log is "
                f"silent there while the picture moves, and ends {overrun_s:.1f} s after the video. The rest is null."
            )
            return Finding("warning", Code.CLOCK_JUMP, message, start, clock.frames)
    return None
