"""The scan itself."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.depth import depth_codes, looks_like_z_buffer, z_buffer_codes
from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import luma
from gamerec_platform.media.samples import depth_sample
from gamerec_platform.media.sound import sound_files
from gamerec_platform.media.survey import Survey
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import MEDIA_STREAMS, Clock, RecordingInfo
from gamerec_platform.model.schemas import conform
from gamerec_platform.steps.scan.clock import FALLBACK_RATE, clock_of
from gamerec_platform.steps.scan.evidence import EvidenceCollector
from gamerec_platform.steps.scan.job import (
    TAKEN,
    WHOLE_UP_TO_S,
    ScanJob,
    picture_columns,
    quick_stretches,
    sample_frames,
)
from gamerec_platform.steps.scan.media_files import MediaFile, keyframe_index, unsound_maps
from gamerec_platform.steps.scan.renditions import RenditionLog
from gamerec_platform.steps.scan.sound import SoundLog, sound_table
from gamerec_platform.steps.stored import DAMAGED_FRAMES, EVIDENCE_PREFIX, MEDIA_FILES, SIZES, stored_clock
from gamerec_platform.store.outputs import Result


class Seen(NamedTuple):
    """All that is kept of one frame of one stream."""

    shape: tuple[int, ...]
    glance: Any  # for the evidence
    sample: dict[str, object]  # its columns, if the frame is sampled


Pair = tuple[int, Seen | None, Seen | None]  # a frame's number, its picture and its depth
Damaged = dict[str, np.ndarray]  # frames, by stream; a pass fills it in when it ends
Decoded = Literal["video", "depth"]
DECODED: tuple[Decoded, ...] = ("video", "depth")
EVIDENCE_RATES = (1, 240)  # a header can claim any rate, and the evidence grows with its square
NVDEC_FROM_FRAMES = 240  # For a shorter file, starting the GPU takes longer than the CPU does.
MISJUDGED_SHARE = 0.01  # samples that were planned on a length this far out are not spread evenly


@dataclass(frozen=True)
class _Viewer:
    recording: RecordingInfo
    evidence: EvidenceCollector
    sampled: Collection[int]
    is_rough: bool = False

    def see(self, stream: str, path: str, frame: int, shown: av.VideoFrame, exact: av.VideoFrame | None) -> Seen:
        if stream == "video":
            glance = self.evidence.picture_glance(frame, luma(shown))
            return Seen((shown.height, shown.width), glance, picture_columns(exact) if exact else {})
        codes, sample = depth_codes(shown, path, self.recording), dict[str, object]()
        if exact:
            sample["depth_codes"] = depth_sample(codes if exact is shown else depth_codes(exact, path, self.recording))
        if is_z_buffer := looks_like_z_buffer(shown, path, self.recording):
            codes = z_buffer_codes(shown, path, self.recording)
        return Seen(codes.shape, self.evidence.depth_glance(frame, codes, is_z_buffer), sample)


class _RaceError(Exception):
    """The evidence holds pictures that another run would not give."""


def scan_media(job: ScanJob, advance: Callable[[int], None] = lambda _: None) -> Result:
    if job.index:
        tables = job.index.tables
        is_readable = not len(
            tables["media_files"].filter(pc.field("fault").is_valid() & pc.field("stream").isin(DECODED))
        )
        clock = stored_clock(job.index)
        taken = _sought_samples(job, tables["keyframes"], clock, advance) if is_readable else TAKEN.empty_table()
        return Result({**tables, "raw_samples": taken}, job.index.facts)
    with suppress(_RaceError):
        return _scan(job, advance)
    return _scan(replace(job, threads=1), lambda _: advance(0))


def _scan(job: ScanJob, advance: Callable[[int], None]) -> Result:
    root = job.storage.locate(job.recording.root)
    files = [MediaFile(file, job.recording, root, lambda: advance(0)) for file in job.recording.present(*MEDIA_STREAMS)]
    videos, depths = ([file for file in files if file.source.stream == stream] for stream in ("video", "depth"))
    decodes_all = job.takes_evidence and not job.quick
    for file in files:
        if decodes_all and file.source.stream in ("video", "audio"):
            file.sound = SoundLog()
        if not decodes_all or file.source.stream not in DECODED:
            file.count()
    for video in videos if decodes_all else ():
        video.read_header()
        if video.rate:
            break

    rate = float(np.clip(float(next((video.rate for video in videos if video.rate), FALLBACK_RATE)), *EVIDENCE_RATES))
    expected = sum(video.expected_frames or video.source.declared_frames or 0 for video in videos)
    planned = sample_frames(min(max(expected, 0), MAX_FRAMES), rate, job.samples).tolist() if job.samples else []
    evidence = EvidenceCollector(rate, _renditions(job, files, rate) if decodes_all else ())
    sizes, samples, damaged = _Sizes(), [], Damaged()
    # A short session's samples lie so close that decoding them apart would cost more than roughness saves.
    viewer = _Viewer(job.recording, evidence, set(planned * decodes_all), is_rough=expected > WHOLE_UP_TO_S * rate)
    for frame, picture, depth in (_everything if decodes_all else _stretches)(job, files, viewer, damaged):
        evidence.add(frame, picture.glance if picture else None, depth.glance if depth else None)
        samples += _sample(frame, picture, depth)
        sizes.add(frame, picture, depth)
        advance(1)
    # A quick scan cuts no video into pieces, so all its damage went through FFmpeg's threads.
    if any(file.has_raced for file in files) or (job.quick and job.threads != 1 and any(map(len, damaged.values()))):
        raise _RaceError

    clock, taken = clock_of(videos), pa.Table.from_batches(samples, TAKEN)
    if job.samples and not any(file.fault for file in (*videos, *depths)):
        wanted = sample_frames(clock.frames, clock.fps, job.samples)
        if len(wanted) != len(taken) or abs(expected - clock.frames) > MISJUDGED_SHARE * clock.frames:
            with _noting_faults(files):
                taken = _sought_samples(job, keyframe_index(files), clock, advance)
    if damaged:
        damaged["depth"] = np.union1d(damaged["depth"], unsound_maps(depths))
    rows = [vars(file) | {"path": file.source.path, "stream": file.source.stream} for file in files]
    spoilt = pa.concat_tables(
        [DAMAGED_FRAMES.empty_table()]
        + [conform(DAMAGED_FRAMES, {"frame": damaged[stream]}, stream=stream) for stream in DECODED if damaged]
    )
    tables = {
        "media_files": pa.Table.from_pylist(rows, MEDIA_FILES),
        "keyframes": keyframe_index(files),
        "clock": pa.table({"edges_s": clock.edges_s}),
        "raw_samples": _undamaged(taken, damaged),
        "damaged_frames": spoilt,
        "sizes": pa.Table.from_pylist(sizes.rows, SIZES),
    } | {EVIDENCE_PREFIX + name: table for name, table in evidence.finish(clock.frames).items()}
    if decodes_all and (sounds := _sounds(files, clock)):
        tables[f"{EVIDENCE_PREFIX}sound"] = sound_table(sounds, clock.edges_s[-1])
    facts: dict[str, Any] = {
        "frames": clock.frames,
        "fps": clock.fps,
        "evidence_fps": rate,
        "first_pts_s": clock.first_pts_s,
        "quick": job.quick,
        "nvdec_frames": sum(file.nvdec_frames for file in files),
        "picture_form": asdict(form) if videos and (form := videos[0].form) else None,
        "unchecked": [],  # What the scan did not look at. Only an upgraded one has any.
    }
    return Result(tables, facts)


def _renditions(job: ScanJob, files: list[MediaFile], fps: float) -> list[RenditionLog]:
    counted = {file.source.path: file for file in files if file.frames}
    named = job.recording.renditions.items()
    return [RenditionLog(name, counted[file.path], fps) for name, file in named if file.path in counted]


def _sounds(files: list[MediaFile], clock: Clock) -> list[tuple[float, float, SoundLog]]:
    """Return the start, the end and the sound of each file of the picture that has one."""
    videos, apart = ([file for file in files if file.source.stream == stream] for stream in ("video", "audio"))
    by_path = {file.source.path: file for file in files}
    paths = sound_files((file.source.path for file in videos), (file.source.path for file in apart))
    edges_s = clock.time_of(np.cumsum([0, *(video.frames for video in videos)])).tolist()
    heard = zip(edges_s, edges_s[1:], map(by_path.__getitem__, paths), strict=False)
    return [(start_s, end_s, file.sound) for start_s, end_s, file in heard if file.has_audio and file.sound]


class _Sizes:
    def __init__(self) -> None:
        self.rows: list[dict[str, object]] = []
        self._latest: dict[str, tuple[int, ...]] = {}

    def add(self, frame: int, *pair: Seen | None) -> None:
        for stream, seen in zip(DECODED, pair, strict=True):
            if seen and (shape := seen.shape) != self._latest.get(stream):
                self._latest[stream] = shape
                self.rows.append({"stream": stream, "frame": frame, "width": shape[1], "height": shape[0]})


def _sample(frame: int, picture: Seen | None, depth: Seen | None) -> list[pa.RecordBatch]:
    if not (picture and picture.sample):
        return []
    return [pa.RecordBatch.from_pylist([{"frame": frame, **picture.sample, **(depth.sample if depth else {})}], TAKEN)]


def _everything(job: ScanJob, files: list[MediaFile], viewer: _Viewer, damaged: Damaged) -> Iterator[Pair]:
    threads = job.threads or os.cpu_count() or 1
    # NVDEC cannot decode roughly, so the evidence of a long session would differ a little from the CPU's.
    is_allowed = job.decoder == "nvdec" or (job.decoder == "auto" and not viewer.is_rough)
    may_use_nvdec = is_allowed and any(file.expected_frames >= NVDEC_FROM_FRAMES for file in files)

    def surveyed(stream: str) -> Iterator[Seen | None]:
        first, spoilt = 0, [np.zeros(0, int)]
        for file in (file for file in files if file.source.stream == stream):
            keep, start = partial(viewer.see, stream, file.source.path), first
            survey = Survey(keep, viewer.sampled, viewer.is_rough, pool, threads, may_use_nvdec)
            for seen in file.survey(survey, start, job.threads):
                first += 1
                yield seen
            spoilt.append(start + file.damaged_frames)
        damaged[stream] = np.concatenate(spoilt)

    with ThreadPoolExecutor(threads) as pool:
        yield from ((frame, *pair) for frame, pair in enumerate(zip_longest(surveyed("video"), surveyed("depth"))))


def _stretches(job: ScanJob, files: list[MediaFile], viewer: _Viewer, damaged: Damaged) -> Iterator[Pair]:
    if job.takes_evidence and (videos := [file for file in files if file.source.stream == "video" and file.frames]):
        index, sizes = keyframe_index(videos), np.concatenate([video.packet_bytes for video in videos])
        keyframes = index["file_start"].to_numpy() + index["frame"].to_numpy()
        stretches = quick_stretches(sizes, keyframes, clock_of(videos).fps)
        with _noting_faults(files):
            yield from _ranges(job, keyframe_index(files), stretches, viewer, damaged)


def _sought_samples(job: ScanJob, index: pa.Table, clock: Clock, advance: Callable[[int], None]) -> pa.Table:
    assert job.samples
    wanted, samples, damaged = sample_frames(clock.frames, clock.fps, job.samples).tolist(), [], Damaged()
    viewer = _Viewer(job.recording, EvidenceCollector(float(FALLBACK_RATE)), set(wanted))
    for pair in _ranges(job, index, ((frame, frame + 1) for frame in wanted), viewer, damaged):
        samples += _sample(*pair)
        advance(0)
    return _undamaged(pa.Table.from_batches(samples, TAKEN), damaged)


def _undamaged(samples: pa.Table, damaged: Damaged) -> pa.Table:
    is_damaged = np.isin(samples["frame"].to_numpy(), np.concatenate([[], *damaged.values()]))
    return samples.filter(~is_damaged) if is_damaged.any() else samples


@contextmanager
def _noting_faults(files: list[MediaFile]) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        next(file for file in files if file.source.path == error.path).fault = str(error)


def _ranges(
    job: ScanJob, index: pa.Table, ranges: Iterable[tuple[int, int]], viewer: _Viewer, damaged: Damaged
) -> Iterator[Pair]:
    root = job.storage.locate(job.recording.root)

    def seen(stream: Decoded, start: int, end: int) -> Iterator[Seen]:
        path = next((file.path for file in job.recording.present(stream)), "")
        for frame, shown in footage[stream].read(start, end):
            yield viewer.see(stream, path, frame, shown, shown if frame in viewer.sampled else None)

    with ExitStack() as stack:
        footage: dict[str, Footage] = {
            stream: stack.enter_context(Footage(root, job.recording, stream, index, job.threads, viewer.is_rough))
            for stream in ("video", "depth")
        }
        for start, end in ranges:
            pairs = zip_longest(seen("video", start, end), seen("depth", start, end))
            yield from ((frame, *pair) for frame, pair in enumerate(pairs, start))
        damaged |= {stream: own.damaged_frames() for stream, own in footage.items()}
