"""A session, or a part of one, as a recording for Rerun."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow.compute as pc
import rerun as rr
import rerun.blueprint as rrb
from scipy.spatial.transform import Rotation

from gamerec_platform.media.images import blanked, encode_image, fitted, rgb
from gamerec_platform.media.playback import Playback
from gamerec_platform.model.columns import column, flattened, runs
from gamerec_platform.model.findings import Finding
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.schemas import PAD_AXES, POSE_COLUMNS
from gamerec_platform.outputs.export.encoder import converter, write_video
from gamerec_platform.outputs.gate import Glimpse

CAMERA, PICTURE, DEPTH = "world/camera", "world/camera/picture", "world/camera/depth"
PIECE_S = 30  # of video in one message
DEPTH_SIDE, EVERY_MAP_UP_TO_S, MAPS_A_SECOND = 180, 60, 5
CLOUD_SIDE, CLOUD_FRAMES, CLOUD_PERCENTILE = 45, 60, 95
FROM_OPENCV = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
LEVELS = {"error": "ERROR", "warning": "WARN", "info": "INFO"}


@dataclass(frozen=True)
class Shown:
    name: str
    start: int
    end: int
    clock: Clock
    glimpse: Glimpse  # of the whole session
    findings: Sequence[Finding]
    lens: tuple[float, float, float, float] | None  # fx, fy, cx, cy
    depth_matches_pose: bool  # both are in metres


def write_recording(shown: Shown, playback: Playback, path: Path) -> None:
    with rr.RecordingStream("gamerec") as stream:
        stream.save(path)
        stream.send_recording_name(shown.name)
        _Writer(stream, shown, playback).write()


def open_viewer(recording: Path, settings: Path) -> int:
    """With its analytics off, in settings of its own, and listening on this machine only."""
    own = os.environ | {"XDG_CONFIG_HOME": str(settings), "XDG_DATA_HOME": str(settings), "RERUN_APP_ONLY": "true"}
    viewer = [sys.executable, "-m", "rerun_cli"]
    subprocess.run([*viewer, "analytics", "disable"], env=own, check=True, capture_output=True)
    return subprocess.run([*viewer, "--bind", "127.0.0.1", "--hide-welcome-screen", recording], env=own).returncode


class _Writer:
    def __init__(self, stream: rr.RecordingStream, shown: Shown, playback: Playback) -> None:
        self.stream, self.shown, self.playback = stream, shown, playback
        self.rows, self.is_hidden = shown.glimpse.rows[shown.start : shown.end], shown.glimpse.is_hidden
        self.frames, self.size = np.arange(shown.start, shown.end), shown.clock.picture_size
        poses = np.column_stack([column(self.rows, name, len(self.rows)) for name in POSE_COLUMNS])
        self.posed = np.flatnonzero(np.isfinite(poses[:, :4]).all(axis=1))
        self.positions, angles = poses[self.posed, :3], np.nan_to_num(poses[self.posed, 3:]) * (1, -1, 1)
        self.turns = (
            Rotation.from_euler("ZYX", angles, degrees=True).as_matrix() @ FROM_OPENCV if len(angles) else angles
        )

    def write(self) -> None:
        self.stream.log("world", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        self._video()
        flat = [rrb.Spatial2DView(origin=PICTURE, name="Picture")]
        flat += [rrb.Spatial2DView(origin=DEPTH, name="Depth")] * self._depth()
        space = [rrb.Spatial3DView(origin="world", name="Route", contents=self._in_space())] * self._route()
        self._notes()
        plots = [*self._input(), rrb.TextLogView(origin="log", name="Game events and findings")]
        layout = rrb.Vertical(rrb.Horizontal(*flat, *space), rrb.Horizontal(*plots), row_shares=[3, 2])
        panels = rrb.TimePanel(timeline="time", state="collapsed"), rrb.BlueprintPanel(state="collapsed")
        self.stream.send_blueprint(rrb.Blueprint(layout, *panels, rrb.SelectionPanel(state="collapsed")))

    def _in_space(self) -> list[str]:
        """Relative depth would be drawn at a false distance."""
        return ["+ $origin/**"] if self.shown.depth_matches_pose else ["+ $origin/**", f"- /{DEPTH}"]

    def _send(self, entity: str, frames: Any, columns: Any) -> None:
        times = (
            rr.TimeColumn("time", duration=self.shown.clock.edges_s[frames]),
            rr.TimeColumn("frame", sequence=frames),
        )
        self.stream.send_columns(entity, times, columns)

    def _lens(self, size: tuple[int, int]) -> np.ndarray:
        return np.multiply(self.shown.lens or (), np.tile(np.divide(size, self.size), 2))

    def _pinhole(self, entity: str, size: tuple[int, int]) -> None:
        if self.shown.lens and len(self.posed):
            lens, reach = self._lens(size), max(float(np.ptp(self.positions, axis=0).max()) / 20, 0.5)
            pinhole = rr.Pinhole(
                focal_length=lens[:2], principal_point=lens[2:], resolution=size, image_plane_distance=reach
            )
            self.stream.log(entity, pinhole, static=True)

    def _video(self) -> None:
        self._pinhole(PICTURE, self.size)
        length = round(PIECE_S * self.shown.clock.fps)
        for first in range(self.shown.start, self.shown.end, length):
            for frames, data, places in self._pieces(first, min(first + length, self.shown.end)):
                times_ns = rr.AssetVideo(contents=data, media_type="video/mp4").read_frame_timestamps_nanos()
                self._send(PICTURE, frames[:1], rr.AssetVideo.columns(blob=[data], media_type=["video/mp4"]))
                self._send(PICTURE, frames, rr.VideoFrameReference.columns_nanos(times_ns[places]))

    def _pieces(self, start: int, end: int) -> Iterator[tuple[np.ndarray, bytes, np.ndarray]]:
        """Frames, an MP4 file that holds them, and their places in it. They pass through unless they cannot."""
        # A copy reaches to the keyframes on either side, so it could carry a hidden frame from outside the piece.
        is_whole = not (self.shown.glimpse.blanks or self.is_hidden.any())
        copies = list(self.playback.video.copies(start, end)) if is_whole else []
        if copies and all(data for _, data, _ in copies):
            yield from ((np.arange(first, first + len(places)), data, places) for first, data, places in copies)
            return
        size, frames = (self.size[0] // 2 * 2, self.size[1] // 2 * 2), []
        visible, hidden = converter(size, blanks=self.shown.glimpse.blanks), converter(size, blanks=((0, 0, 1, 1),))

        def pictures() -> Iterator[av.VideoFrame]:
            for frame, picture in self.playback.video.read(start, end):
                frames.append(frame)
                yield hidden(picture) if self.is_hidden[frame] else visible(picture)

        with tempfile.TemporaryDirectory() as folder:
            write_video(file := Path(folder, "piece.mp4"), pictures(), size, 30)
            yield np.array(frames), file.read_bytes(), np.arange(len(frames))

    def _depth(self) -> bool:
        if not self.playback.depth.frames or not (encoding := self.playback.recording.depth):
            return False
        fps, size = self.shown.clock.fps, fitted(*self.size, DEPTH_SIDE)
        step = 1 if len(self.frames) <= EVERY_MAP_UP_TO_S * fps else max(1, round(fps / MAPS_A_SECOND))
        self._pinhole(DEPTH, size)
        frames = self.frames[::step]
        for frame, metres in self.playback.distances(frames[~self.is_hidden[frames]].tolist(), size):
            known = metres[np.isfinite(metres)]
            per_metre = 65535 / float(known.max(initial=encoding.far_m * 1e-6))
            png = encode_image(np.rint(np.nan_to_num(metres) * per_metre).astype(np.uint16), "PNG", compress_level=1)
            reach = [0, float(np.percentile(known, CLOUD_PERCENTILE)) * per_metre if known.size else 1]
            columns = rr.EncodedDepthImage.columns(
                blob=[png], media_type=["image/png"], meter=[per_metre], depth_range=[reach]
            )
            self._send(DEPTH, [frame], columns)
        return True

    def _route(self) -> bool:
        if not len(self.posed):
            return False
        self._send(
            CAMERA, self.frames[self.posed], rr.Transform3D.columns(translation=self.positions, mat3x3=self.turns)
        )
        breaks = np.asarray(self.rows["follows_pause"].fill_null(False))[self.posed]
        self.stream.log(
            "world/route", rr.LineStrips3D(np.split(self.positions, np.flatnonzero(breaks[1:]) + 1)), static=True
        )
        if self.shown.depth_matches_pose and self.shown.lens and (clouds := list(self._clouds())):
            points, colours = map(np.concatenate, zip(*clouds, strict=True))
            self.stream.log("world/points", rr.Points3D(points, colors=colours), static=True)
        return True

    def _clouds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        size = fitted(*self.size, CLOUD_SIDE)
        fx, fy, cx, cy = self._lens(size)
        x, y = np.meshgrid((np.arange(size[0]) + 0.5 - cx) / fx, (np.arange(size[1]) + 0.5 - cy) / fy)
        rays = np.stack([x, y, np.ones_like(x)], axis=-1)
        for place in np.unique(np.linspace(0, len(self.posed) - 1, CLOUD_FRAMES).astype(int)):
            frame = [int(self.frames[self.posed[place]])]
            for (_, metres), (_, picture) in zip(
                self.playback.distances(frame, size), self.playback.pictures(frame), strict=False
            ):
                if (known := np.isfinite(metres) & ~self.is_hidden[frame]).any():
                    known &= metres <= np.percentile(metres[known], CLOUD_PERCENTILE)
                    yield (
                        (rays * metres[..., None])[known] @ self.turns[place].T + self.positions[place],
                        blanked(rgb(picture, *size), self.shown.glimpse.blanks)[known],
                    )

    def _input(self) -> Iterator[rrb.View]:
        for group, names in (("mouse", ("mouse_dx", "mouse_dy", "scroll")), ("sticks", PAD_AXES)):
            if logged := [name for name in names if self.rows[name].null_count < len(self.rows)]:
                for name in logged:
                    self._send(f"{group}/{name}", self.frames, rr.Scalars.columns(scalars=self.rows[name].to_numpy()))
                yield rrb.TimeSeriesView(origin=group, name=group.capitalize())
        held: dict[str, np.ndarray] = {}
        for name in (f"{device}{edge}" for device in ("keys", "buttons", "pad_buttons") for edge in ("", "_down")):
            places, keys = flattened(self.rows[name])
            for key in pc.unique(keys).to_pylist():
                held.setdefault(key, np.zeros(len(self.rows), bool))[places[np.asarray(pc.equal(keys, key))]] = True
        for key, flags in held.items():
            changes = self.shown.start + runs(flags).ravel()
            states = rr.StateChange.columns(state=[key, ""] * (len(changes) // 2))
            self._send(rr.new_entity_path(["keys", key]), changes, states)
        if held:
            yield rrb.StateTimelineView(origin="keys", name="Keys and buttons")

    def _notes(self) -> None:
        places, kinds = flattened(self.rows["event_kinds"])
        if len(places):
            self._send("log/events", self.frames[places], rr.TextLog.columns(text=kinds.to_pylist()))
        for finding in self.shown.findings:
            start, end = finding.start_frame or 0, finding.end_frame or self.shown.end
            if start < self.shown.end and end > self.shown.start:
                columns = rr.TextLog.columns(text=[finding.message], level=[LEVELS[finding.severity]])
                self._send("log/findings", [max(start, self.shown.start)], columns)
