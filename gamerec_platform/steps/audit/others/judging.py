"""Give each of a session's other streams its verdict, from the scan's evidence and what the audit has proved."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gamerec_platform.model.columns import logged_poses
from gamerec_platform.model.recording import AUDIO, NORMALS, POSTHUD
from gamerec_platform.steps.audit.depth import edge_likelihood
from gamerec_platform.steps.audit.judging import Judged
from gamerec_platform.steps.audit.lag.estimate import LagEstimate
from gamerec_platform.steps.audit.lag.scoring import Scores
from gamerec_platform.steps.audit.lag.signals import PictureMotion, Timeline
from gamerec_platform.steps.audit.measurement import Delivered
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.others.audio import audio_verdict, cues_in
from gamerec_platform.steps.audit.others.normals import Truth, with_axes
from gamerec_platform.steps.audit.others.renditions import rendition_verdict
from gamerec_platform.steps.audit.others.verdict import OtherOptions, OtherVerdict
from gamerec_platform.steps.audit.verdicts import MISALIGNED
from gamerec_platform.steps.tracks import Tracks


class OtherStreams:
    def __init__(self, delivered: Delivered, judged: Judged, judging: Options, options: OtherOptions) -> None:
        self._delivered, self._judged, self._options = delivered, judged, options
        self._evidence, self._measured = delivered.evidence, judged.mended.measured
        self._timeline = Timeline(len(self._evidence["picture"]), delivered.fps, judging)

    @cached_property
    def _rows(self) -> pa.Table:
        return self._judged.mended.repair.rows(self._delivered.rows)

    @cached_property
    def _picture(self) -> PictureMotion:
        return PictureMotion.read(self._evidence["picture"], self._timeline)

    def verdicts(self, streams: list[str], world_axes: str | None) -> Iterator[OtherVerdict]:
        """Yield one for each of these streams. A quick scan has no evidence of them, and nor has an earlier one."""
        for stream in streams:
            if self._timeline.frames < 2:
                yield OtherVerdict(stream)
            elif stream == AUDIO and "sound" in self._evidence:
                yield self._audio()
            elif (scores := self._evidence.get(f"{stream}_scores")) is not None:
                verdict = rendition_verdict(stream, scores, self._picture, self._should_match(stream), self._options)
                if stream == NORMALS and not verdict.faults:
                    verdict = with_axes(verdict, self._evidence["normal_grids"], self._truth(world_axes), self._options)
                yield verdict
            else:
                yield OtherVerdict(stream)

    def _audio(self) -> OtherVerdict:
        delivered, scenes = self._delivered, self._measured.scenes
        events, hand = delivered.telemetry.get("game_events"), self._measured.streams.get("input")
        cues = list(cues_in(self._evidence["picture"], self._rows, events, hand, self._options))
        sound, judging = self._evidence["sound"], self._timeline.options
        return audio_verdict(sound, cues, delivered.clock, scenes.shows_no_world, judging, self._options)

    def _should_match(self, stream: str) -> np.ndarray:
        """Normals have the edges that the depth has. A mosaic may be laid out in a way that is not read."""
        timeline, picture = self._timeline, self._picture
        moves = picture.is_clear & (timeline.means(picture.moving & self._measured.scenes.is_play) == 1)
        if stream == POSTHUD:
            return moves
        if stream == NORMALS and "depth_scores" in self._evidence:
            likelihood = edge_likelihood(self._evidence["depth_scores"], timeline, np.zeros(timeline.frames, int))
            return moves & LagEstimate.of(Scores(likelihood, moves), timeline).showing
        return np.zeros(timeline.blocks, bool)

    def _truth(self, world_axes: str | None) -> Truth | None:
        geometry, timeline = self._measured.geometry, self._timeline
        if geometry is None or "depth" not in self._measured.streams:
            return None
        tracks = Tracks.read(self._evidence["tracks"], timeline.blocks, timeline.fps)
        # The stored depth is as it was delivered, so it shows another frame where a repair has moved it.
        starts = np.arange(timeline.blocks) * timeline.block
        is_in_place = self._judged.mended.repair.lags("depth", timeline.frames)[starts] == 0
        blocks = np.flatnonzero(tracks.has_depth & self._judged.is_proved[starts] & is_in_place)
        angles = logged_poses(self._rows, timeline.frames)[starts[blocks], 3:]
        axes = world_axes if "pose" in self._measured.streams else None
        return Truth(starts[blocks], tracks.grids[blocks], geometry.camera, angles, axes)


def export_facts(verdicts: list[OtherVerdict]) -> dict[str, Any]:
    """Return what an export must know: which streams are faulty or on time, and their lags, axes and gaps."""
    sound = [each for each in verdicts if each.status != MISALIGNED]
    return {
        "faulty_streams": [each.stream for each in verdicts if each.status == MISALIGNED],
        "timed_streams": [each.stream for each in sound if each.is_on_time],
        "picture_lags": {each.stream: each.lag_frames for each in sound if each.stream != AUDIO and each.lag_frames},
        "normals_axes": next((each.axes for each in sound if each.axes), None),
        "sound_gaps": [gap for each in sound for gap in each.gaps],
    }
