"""Tell a session's next revision from unrelated footage that only has the same id."""

from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np
import pyarrow.compute as pc

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.media.images import decode_image, rgb
from gamerec_platform.media.stills import open_media
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import RecordingInfo, SourceFile
from gamerec_platform.steps.stored import KEYFRAME_INDEX, RAW_SAMPLES, stored_clock
from gamerec_platform.store.home import Home
from gamerec_platform.store.outputs import Output
from gamerec_platform.store.records import SessionRecord
from gamerec_platform.store.source_reader import SourceReader

SAMPLES_COMPARED = 5
REACH_S = 0.5  # A correction may trim the video by a few frames.
SIZE = (64, 36)
ALIKE = 0.8  # The least correlation between the detail of two pictures of one moment.


def shows_other_footage(home: Home, known: SessionRecord, recording: RecordingInfo) -> bool:
    """Holds a few of the session's stored samples against the same moments of the recording."""
    before, now = known.recording.present("video"), recording.present("video")
    if [(file.size_bytes, file.version) for file in before] == [(file.size_bytes, file.version) for file in now]:
        return False
    made = SessionSteps(home, known).ledger.made
    outputs = [home.output(made[name].path) for name in (RAW_SAMPLES, KEYFRAME_INDEX) if name in made]
    if len(outputs) < 2 or not all(output.is_complete() for output in outputs):
        return False  # Nothing of the session is stored that could be lost.
    samples = list(_stored_samples(*outputs))
    files = _counterparts(before, now)
    is_readable, likenesses = False, []
    for path, time_s, detail in samples:
        with suppress(ContentError, KeyError):
            alike = [float(detail @ other) for other in _details_near(home, recording, files[path], time_s)]
            is_readable = True
            if alike:
                likenesses.append(max(alike))
    if not is_readable:  # The session's own files may break, and then its verdict has to say so.
        return bool(samples) and recording.source != known.recording.source
    return 2 * sum(likeness > ALIKE for likeness in likenesses) <= len(likenesses)


def _stored_samples(raw: Output, index: Output) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each one's file, its time in that file, and its detail."""
    samples = raw.table("raw_samples", ["frame", "is_blank", "rgb_jpeg"]).filter(~pc.field("is_blank"))
    files, edges_s = index.table("keyframes"), stored_clock(index).edges_s
    videos = index.table("media_files").filter(pc.field("stream") == "video")["path"]
    files = files.filter(pc.field("path").isin(videos))
    places = np.linspace(0, len(samples) - 1, min(SAMPLES_COMPARED, len(samples))).astype(int)
    for sample in samples.take(places).to_pylist():
        row = int(np.searchsorted(files["file_start"], sample["frame"], side="right")) - 1
        time_s = edges_s[sample["frame"]] - edges_s[files["file_start"][row].as_py()]
        yield files["path"][row].as_py(), float(time_s), _detail(decode_image(sample["rgb_jpeg"]))


def _counterparts(before: list[SourceFile], now: list[SourceFile]) -> dict[str, SourceFile]:
    """For each earlier file, the one with its name, or else the one in its place."""
    return {old.path: new for old, new in zip(before, now, strict=False)} | {file.path: file for file in now}


def _details_near(home: Home, recording: RecordingInfo, file: SourceFile, time_s: float) -> Iterator[np.ndarray]:
    reader = SourceReader(home.storage.locate(recording.root) / file.path, file.size_bytes or 0)
    with open_media(reader, file, recording) as media:
        for frame in media.frames_between(time_s - REACH_S, time_s + REACH_S):
            yield _detail(rgb(frame, 2 * SIZE[0], 2 * SIZE[1]))


def _detail(pixels: np.ndarray) -> np.ndarray:
    """At unit length, and without the broad shapes that all pictures of a game share."""
    grey = cv2.resize(pixels.mean(axis=2, dtype=np.float32), SIZE, interpolation=cv2.INTER_AREA)
    detail = (grey - cv2.blur(grey, (5, 5))).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-6)
