"""One session as the player shows it: as delivered, through the gate, and a few frames at a time."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.depth import depth_codes, resize_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import blanked, decode_image, encode_image, rgb
from gamerec_platform.model.columns import column, flags_in, pushes
from gamerec_platform.model.errors import ContentError, StepError, UsageError
from gamerec_platform.model.labels import Span
from gamerec_platform.outputs.inspection.excerpts import PreviewSpan
from gamerec_platform.outputs.inspection.of_session import first_lost, subject_of
from gamerec_platform.outputs.inspection.preview import SKY_CODE, data_address, depth_greys, depth_lags, outline
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.steps.stored import EVIDENCE, KEYFRAME_INDEX, RAW_SAMPLES
from gamerec_platform.store.location import Location
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import SessionRecord

Stream = Literal["video", "depth"]
DepthView = Literal["off", "outlines", "colours"]
Draw = Callable[[av.VideoFrame], str]
PIECE_FRAMES = 15  # A seek waits for one piece.
LANES_S = 10
PICTURE_SIZE, DEPTH_SIZE, STILL_SIZE = (960, 540), (480, 300), (320, 180)
JPEG_QUALITY = 80
SCALE_SAMPLES = 16  # The depth's colours are spread over what this many samples hold.
FAST_PERCENTILE = 98  # A movement of the mouse that is this fast gets the longest arrow.
HELD = ("keys", "keys_down", "buttons", "buttons_down", "pad_buttons", "pad_buttons_down")


class Reel:
    """It keeps its decoders open, so that playing on needs no seek. Any thread may use it."""

    def __init__(self, record: SessionRecord, outputs: Mapping[str, Output], root: Location) -> None:
        self.subject, self.outputs, self._root = subject_of(record, outputs), outputs, root
        self._index = outputs[KEYFRAME_INDEX].table("keyframes")
        self._files = {file.path: file for file in record.recording.present("video", "depth")}
        media = outputs[EVIDENCE].table("media_files").to_pylist()
        self._faults = {file["stream"]: f"{file['fault']}." for file in media if file["fault"]}
        self._lock, self._opened, self._footage = threading.Lock(), ExitStack(), dict[Stream, Footage]()
        self._last_shown = self.subject

    @property
    def lane_frames(self) -> int:
        return max(round(LANES_S * self.subject.clock.fps), 1)

    @cached_property
    def depth_lags(self) -> np.ndarray:
        return depth_lags(self.subject, PreviewSpan(0, self.subject.clock.frames, 0, ""))

    def without(self, excluded: tuple[Span, ...]) -> Subject:
        """The session with these spans hidden. The last answer is kept, since it takes a pass over all rows."""
        if not excluded:
            return self.subject
        if (shown := self._last_shown).excluded != excluded:
            shown = self._last_shown = replace(self.subject, excluded=excluded)
        return shown

    def stretch(self, start: int, length: int) -> PreviewSpan:
        frames = self.subject.clock.frames
        if not 0 <= start < frames:
            raise UsageError(f"the session has {frames} frames, so it has no frame {start}")
        return PreviewSpan(start, min(start + length, frames), start, "")

    def piece(self, shown: Subject, start: int, depth: DepthView, without_lag: bool) -> dict[str, Any]:
        """The frames from `start` on, each with its picture, its depth and what the hand did."""
        stretch = self.stretch(start, PIECE_FRAMES)
        frames = np.arange(stretch.start, stretch.end)
        pictures, why = self._drawn(shown, "video", frames, frames, lambda frame: self._picture(frame, PICTURE_SIZE))
        piece = {"pictures": pictures, "noPicture": why, "depths": [None] * len(frames), "noDepth": ""}
        if depth != "off" and self.subject.audit["has_depth"]:
            rows = frames + self.depth_lags[frames] if without_lag else frames
            piece["depths"], piece["noDepth"] = self._drawn(
                shown, "depth", frames, rows, lambda f: self._depth(f, depth)
            )
        times = self.subject.clock.edges_s[stretch.start : stretch.end + 1].round(4).tolist()
        return piece | {"times": times} | self._hand(shown.rows.slice(stretch.start, len(stretch)))

    def still(self, shown: Subject, frame: int) -> dict[str, Any]:
        frames = np.array([self.stretch(frame, 1).start])
        (picture,), why = self._drawn(shown, "video", frames, frames, lambda found: self._picture(found, STILL_SIZE))
        return {"picture": picture, "noPicture": why}

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        self._opened.close()
        self._footage.clear()

    def _drawn(
        self, shown: Subject, stream: Stream, frames: np.ndarray, rows: np.ndarray, draw: Draw
    ) -> tuple[list[str | None], str]:
        """For each frame, a drawing of this row of the stream; and the reason for any that has none."""
        glimpse = shown.glimpse
        is_hidden = glimpse.is_hidden[frames] | glimpse.is_hidden.take(rows, mode="clip")
        why = self._faults.get(stream, f"The {stream} stream has no such frame.")
        if glimpse.refusal:
            why = f"The session is {glimpse.refusal}."
        elif flags_in(len(glimpse.is_hidden), shown.excluded)[frames].any():
            why = "This stretch is excluded."
        elif is_hidden.any():
            why = "Text is typed here, so no picture is shown."
        drawings = {}
        with self._lock:
            try:
                for row, frame in self._decoded(stream, np.unique(rows[~is_hidden & (rows >= 0)])):
                    drawings[row] = draw(frame)
            except (ContentError, StepError) as error:
                why = f"{str(error).rstrip('.')}."
                self._close()
        return [None if hides else drawings.get(row) for row, hides in zip(rows.tolist(), is_hidden, strict=True)], why

    def _decoded(self, stream: Stream, rows: np.ndarray) -> Iterator[tuple[int, av.VideoFrame]]:
        if not len(rows):
            return
        starts, lengths = pc.field("file_start"), pc.field("file_frames")
        paths = self._index.filter((starts <= int(rows[-1])) & (pc.add(starts, lengths) > int(rows[0])))["path"]
        files = (self._files[path] for path in pc.unique(paths).to_pylist() if path in self._files)
        if lost := first_lost(self._root, [file for file in files if file.stream == stream]):
            raise StepError(f"{lost} Use `gamerec run` on the files where they are now")
        if stream not in self._footage:
            footage = Footage(self._root, self.subject.recording, stream, self._index)
            self._footage[stream] = self._opened.enter_context(footage)
        for row in rows.tolist():
            yield from self._footage[stream].read(row, row + 1)

    def _size(self, largest: tuple[int, int]) -> tuple[int, int]:
        width, height = self.subject.audit["width"], self.subject.audit["height"]
        scale = min(1, largest[0] / width, largest[1] / height)
        return max(2, round(width * scale)), max(2, round(height * scale))

    def _picture(self, frame: av.VideoFrame, largest: tuple[int, int]) -> str:
        return _jpeg(blanked(rgb(frame, *self._size(largest)), self.subject.glimpse.blanks))

    def _depth(self, frame: av.VideoFrame, view: DepthView) -> str:
        codes = resize_codes(depth_codes(frame, "The depth stream", self.subject.recording), *self._size(DEPTH_SIZE))
        return outline(codes) if view == "outlines" else _jpeg(self._colours.take(codes, axis=0, mode="clip"))

    @cached_property
    def _colours(self) -> np.ndarray:
        """A colour for each code, from red to blue as it gets far. A scale for each piece would flicker."""
        samples = self.outputs[RAW_SAMPLES].table(RAW_SAMPLES, ["depth_codes"])["depth_codes"].drop_null()
        maps = samples[:: max(len(samples) // SCALE_SAMPLES, 1)].to_pylist()
        codes = np.concatenate([decode_image(each)[::8, ::8].ravel() for each in maps]) if maps else np.arange(SKY_CODE)
        return cv2.applyColorMap(255 - depth_greys(codes)[:, None], cv2.COLORMAP_TURBO)[:, 0, ::-1].copy()

    def _hand(self, rows: pa.Table) -> dict[str, Any]:
        """What is held on each frame, and an arrow for the mouse or the right stick that is at most 1 long."""
        lists = zip(*(rows[name].to_pylist() for name in HELD), pushes(rows).to_pylist(), strict=True)
        held = [list(dict.fromkeys(name for names in row for name in names or ())) for row in lists]
        mouse, stick = (
            np.column_stack([column(rows, name, len(rows)) for name in names])
            for names in (("mouse_dx", "mouse_dy"), ("right_stick_x", "right_stick_y"))
        )
        arrows = np.nan_to_num(mouse) / self._fast_counts + np.nan_to_num(stick) * (1, -1)
        arrows /= np.linalg.norm(arrows, axis=1, keepdims=True).clip(1)
        is_unlogged = np.isnan(np.hstack([mouse, stick])).all(axis=1)
        return {"held": held, "arrows": pa.array(arrows.round(3).tolist(), mask=is_unlogged).to_pylist()}

    @cached_property
    def _fast_counts(self) -> float:
        rows = self.subject.rows
        counts = np.hypot(*(column(rows, name, len(rows)) for name in ("mouse_dx", "mouse_dy")))
        return float(np.percentile(counts[counts > 0], FAST_PERCENTILE)) if (counts > 0).any() else 1.0


def _jpeg(pixels: np.ndarray) -> str:
    return data_address("jpeg", encode_image(pixels, "JPEG", quality=JPEG_QUALITY))
