"""The right answers for a corpus, taken from the engine and not from the written files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial.transform import Rotation

from tests.recorder.capture import Capture
from tests.recorder.media import write_json

WINDOW_S = 3


class Truth:
    def __init__(self) -> None:
        self.group = ""  # the folder that the next sessions are written to
        self.sessions: dict[str, dict] = {}
        self.frames: list[dict] = []
        self.windows: list[dict] = []

    def expect(
        self,
        c: Capture,
        layout: str,
        status: str,
        why: str,
        *,
        streams: str = "",
        lags: dict[str, int] | None = None,
        **columns: object,
    ) -> None:
        """`status` may list several with '|'. `streams` names the tables to compare:
        any of input, taps, pose (angles only), metres (pose with a known scale) and depth."""
        self.sessions[c.name] = {
            "group": self.group,
            "why": why,
            "status": status.split("|"),
            "lags": lags or {},
            "columns": {"layout": layout, "title": c.title, **columns},
        }
        if not streams:
            return
        self.sessions[c.name]["columns"]["frames"] = len(c)
        has = streams.split()
        for k in range(len(c)):
            row: dict = dict.fromkeys(
                (
                    "keys",
                    "buttons",
                    "mouse_dx",
                    "mouse_dy",
                    "keys_down",
                    "yaw_deg",
                    "pitch_deg",
                    "pos_x",
                    "pos_y",
                    "pos_z",
                    "depth_median_m",
                )
            )
            if "input" in has:
                row |= {
                    "keys": sorted(c.keys[k]),
                    "buttons": sorted(c.buttons[k]),
                    "mouse_dx": int(c.mouse[k, 0]),
                    "mouse_dy": int(c.mouse[k, 1]),
                    "keys_down": sorted(
                        c.keys[k] - (c.keys[k - 1] if k else set()) | (c.taps[k] if "taps" in has else set())
                    ),
                }
            if "pose" in has:
                row |= {"yaw_deg": (c.yaw_deg[k] + 180) % 360 - 180, "pitch_deg": c.pitch_deg[k]}
            if "metres" in has:
                row |= dict(zip(("pos_x", "pos_y", "pos_z"), c.position_m[k].tolist(), strict=True))
            if "depth" in has:
                row["depth_median_m"] = float(np.median(c.depth_m[k][np.isfinite(c.depth_m[k])]))
            self.frames.append({"session_id": c.name, "frame": k} | row)
        if "pose" in has:
            self._windows(c, "metres" in has)

    def _windows(self, c: Capture, metric: bool) -> None:
        facing = Rotation.from_euler("ZY", np.column_stack([c.yaw_deg, -c.pitch_deg]), degrees=True)
        turned = np.degrees((facing[:-1].inv() * facing[1:]).magnitude())
        moved = np.linalg.norm(np.diff(c.position_m, axis=0), axis=1)
        length = round(WINDOW_S * c.fps)
        for start in range(0, len(c) - length + 1, length):
            steps = slice(start, start + length - 1)
            if moved[steps].max() < 2:  # a window with a teleport has no one right speed
                self.windows.append(
                    {
                        "session_id": c.name,
                        "start_frame": start,
                        "angular_rate_dps": turned[steps].mean() * float(c.fps),
                        "speed_mps": moved[steps].mean() * float(c.fps) if metric else None,
                    }
                )

    def write(self, folder: Path) -> None:
        write_json(folder / "sessions.json", self.sessions)
        for name, rows in (("frames", self.frames), ("motion_windows", self.windows)):
            pq.write_table(pa.Table.from_pylist(rows), folder / f"{name}.parquet", compression="zstd")
