"""Sources written by hand, small enough for every answer to be worked out on paper."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.steps.motion.step import motion_windows
from tests.simulated import ON_DISK, table

FPS = 10.0
SESSION = {"title": "Quarry", "sync_status": "certified", "fps": FPS, "trainable": True, "size_bytes": 1000}
SESSION |= {"layout": "csv", "width": 200, "height": 100, "segments": 1}
SESSION |= dict.fromkeys(("has_depth", "has_pose", "has_input", "has_audio", "has_normals"), False)


class Script:
    def __init__(self):
        self.parts = defaultdict(list)

    def add(self, name, rows=None, **columns):
        self.parts[name].append(table(name, rows, **columns))

    def session(self, session_id, frames=10, columns=None, releases=(), **facts):
        """A session with `columns` in its frames. Those with a yaw get their motion windows."""
        columns = columns or {}
        row = SESSION | {"session_id": session_id, "supplier_session_id": session_id, "source": f"/in/{session_id}"}
        row |= {"frames": frames, "duration_s": frames / FPS, "has_input": "keys" in columns}
        row |= ({"has_pose": True, "pose_is_metric": True} if "yaw_deg" in columns else {}) | facts
        self.add("recordings", [row])
        self.add("audits", [row])
        self.add("files", [row | {"path": "video.mp4", "stream": "video"}])
        self.add("release_members", [row | {"release": release} for release in releases])
        if row["sync_status"] in ("withheld", "unreadable"):
            self.add("findings", [row | {"severity": "error", "code": "lag", "message": "depth is late"}])
            return
        frame = np.arange(frames)
        self.add("frames", session_id=session_id, frame=frame, t_s=frame / FPS, duration_s=1 / FPS, **columns)
        if "yaw_deg" in columns:
            self.parts["motion_windows"].append(motion_windows(self.parts["frames"][-1], FPS, MotionSettings()))

    def sources(self, folder):
        sources = {}
        for name, parts in self.parts.items():
            if name in ON_DISK or name.startswith("telemetry_"):
                sources[name] = [folder / f"{name}-{index}.parquet" for index in range(len(parts))]
                for part, path in zip(parts, sources[name], strict=True):
                    pq.write_table(part, path)
            else:
                sources[name] = pa.concat_tables(parts)
        return sources
