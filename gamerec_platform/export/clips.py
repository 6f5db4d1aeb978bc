"""One session's clips, with their rows and their pictures."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

import av
import numpy as np

from gamerec_platform.errors import StepError
from gamerec_platform.export.cuts import cut_clips, usable_rows
from gamerec_platform.export.encoder import converter
from gamerec_platform.export.faults import faulty_frames
from gamerec_platform.export.options import UNBOUND_KEYS
from gamerec_platform.export.plan import Clip, Plan, PlannedSession
from gamerec_platform.export.rows import PRESSES, count_presses, merge_rows, renamed
from gamerec_platform.layouts.keys import BUTTONS, is_known
from gamerec_platform.media.depth import depth_codes, resize_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.schemas.session_tables import FRAMES

NOT_EXPORTED = ("session_id", "state", "event_kinds", "is_damaged")


class SessionClips:
    """Asking for the clips in order decodes each stream once, from front to back."""

    def __init__(self, plan: Plan, session: PlannedSession, threads: int = 0) -> None:
        self._plan, self._session = plan, session
        source, self._files = session.source, ExitStack()
        keyframes = source.index.table("keyframes")
        self._video = self._files.enter_context(Footage(source.root, source.recording, "video", keyframes, threads))
        self._depth = self._files.enter_context(Footage(source.root, source.recording, "depth", keyframes, threads))
        self._depth_shift = session.description.shift_frames.get("depth", 0)
        self._convert = converter(plan.size)
        self.presses_dropped = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.close()

    def cut(self) -> list[Clip]:
        options, description, tables = self._plan.options, self._session.description, self._session.source.tables
        frames = tables.table("frames", [name for name in FRAMES.names if name not in NOT_EXPORTED])
        shifts = [shift for stream, shift in description.shift_frames.items() if stream != "depth"]
        depth = range(-self._depth_shift, self._depth.frames - self._depth_shift) if description.depth else None
        usable, length = usable_rows(frames, options.without, shifts, depth), options.clip_rows
        streams = [(self._video, 0), *[(self._depth, self._depth_shift)] * bool(description.depth)]
        usable &= ~faulty_frames(self._session.source, description.source_fps, streams)
        if not len(cuts := cut_clips(frames["t_s"].to_numpy(), usable, options.fps, length)):
            return []
        rows = merge_rows(frames, cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
        if UNBOUND_KEYS in options.without and (bound := set(tables.table("key_bindings")["key"].to_pylist())):
            if bound.isdisjoint(BUTTONS):  # bindings that list only keys say nothing of what the mouse does
                bound.update(BUTTONS)
            presses, rows = count_presses(rows), renamed(rows, PRESSES, lambda key: key if key in bound else None)
            self.presses_dropped = presses - count_presses(rows)
        if options.anonymize:
            rows = renamed(rows, PRESSES, lambda key: key if is_known(key) else self._plan.scrub(key))
            rows = renamed(rows, ("actions",), self._plan.scrub)
        return [Clip(int(cut[0]), int(cut[-1]), rows.slice(n * length, length)) for n, cut in enumerate(cuts)]

    def pictures(self, clip: Clip) -> Iterator[av.VideoFrame]:
        return map(self._convert, _shown(self._video, clip, 0))

    def depth_maps(self, clip: Clip) -> Iterator[np.ndarray]:
        for frame in _shown(self._depth, clip, self._depth_shift):
            yield resize_codes(depth_codes(frame, "depth"), *self._plan.size)


def _shown(footage: Footage, clip: Clip, shift: int) -> Iterator[av.VideoFrame]:
    """It reads on to the clip's end, where the next one starts without a seek."""
    wanted = set(clip.rows["frame"].to_pylist())
    for number, frame in footage.read(clip.first_frame + shift, clip.end_frame + shift):
        if number - shift in wanted:
            wanted.remove(number - shift)
            yield frame
    if wanted:
        raise StepError(f"frame {min(wanted) + shift} can no longer be decoded")
