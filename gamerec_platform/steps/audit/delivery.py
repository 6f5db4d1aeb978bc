"""What a session's scan and logs say that it holds, in the form that the judging takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.schemas import AUDITED_STREAMS
from gamerec_platform.steps.audit.checks import damaged_frames
from gamerec_platform.steps.audit.measurement import Delivered
from gamerec_platform.steps.stored import scanned_evidence, stored_clock, stored_logs
from gamerec_platform.store.outputs import Readable, Result

SHORTEST_SILENCE_S = 0.1  # A jump of the clock leaves a longer one, by the options `overrun_s` and `gap_match`.


def streams_of(recording: RecordingInfo, streams: Result) -> dict[str, bool]:
    """Return whether the session has depth, pose and input."""
    return {"depth": bool(recording.present("depth"))} | {s: streams.facts[f"has_{s}"] for s in AUDITED_STREAMS[1:]}


def delivered_by(recording: RecordingInfo, scan: Result, streams: Result, is_depth_relative: bool = False) -> Delivered:
    clock, evidence = stored_clock(scan), scanned_evidence(scan.tables)
    summary, has = description(recording, scan, streams.facts, clock), streams_of(recording, streams)
    return Delivered(
        evidence,
        streams.tables["rows"],
        clock,
        scan.facts["evidence_fps"],
        [stream for stream in AUDITED_STREAMS if has[stream] and (stream != "depth" or "depth" in evidence)],
        _lens(summary),
        streams.facts["pixel_aspect"] * summary.get("width", 1) / summary.get("height", 1),
        recording.depth,
        bool(summary["depth_has_scale"] and not is_depth_relative),
        bool(summary["pose_is_metric"]),
        {name: streams.tables[name] for name in streams.facts["telemetry"]},
        damaged_frames(scan, clock.frames),
        np.sort(streams.table("input_events", ["t_s"])["t_s"].to_numpy()),
    )


def audited_logs(streams: Readable) -> Result:
    """Read the logs. Of the input's events the audit needs only the times that bound a silence."""

    def thinned(events: pa.Table) -> pa.Table:
        times_s = np.sort(events["t_s"].to_numpy())
        ticks = times_s // SHORTEST_SILENCE_S
        is_edge = (np.diff(ticks, prepend=-np.inf) != 0) | (np.diff(ticks, append=np.inf) != 0)
        return pa.table({"t_s": times_s[is_edge]})

    logs = stored_logs(streams, ["t_s"])
    return replace(logs, tables={**logs.tables, "input_events": logs.packed("input_events").map(thinned)})


def _lens(summary: Mapping[str, Any]) -> tuple[float, float, float, float] | None:
    if "fx" not in summary:
        return None
    width, height = summary["width"], summary["height"]
    return summary["fx"] / width, summary["fy"] / height, summary["cx"] / width, summary["cy"] / height


def description(recording: RecordingInfo, scan: Result, logs: Mapping[str, Any], clock: Clock) -> dict[str, Any]:
    """Return the columns of AUDITS that need no judging."""
    media = scan.tables["media_files"].to_pylist()
    columns = {
        "has_audio": any(file["has_audio"] for file in media if file["stream"] in ("video", "audio")),
        "depth_has_scale": recording.depth and recording.depth.has_scale and not logs["depth_is_relative"],
        "pose_is_metric": logs["pose_is_metric"],
        "source_axes": logs["source_axes"],
    }
    if not clock.frames:
        return columns
    shown = scan.tables["sizes"].to_pylist()  # A header gives the size before any turn.
    video = next(file for file in (*shown, *media) if file["stream"] == "video" and file.get("frames", True))
    width, height = video["width"], video["height"]
    columns |= {
        "fps": clock.fps,
        "frames": clock.frames,
        "duration_s": clock.edges_s[-1],
        "width": width,
        "height": height,
    }
    if lens := logs["intrinsics"]:
        across, down = width / (lens["width"] or width), height / (lens["height"] or height)
        columns |= {
            "fx": lens["fx"] * across,
            "cx": lens["cx"] * across,
            "fy": lens["fy"] * down,
            "cy": lens["cy"] * down,
        }
    return columns
