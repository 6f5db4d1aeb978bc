"""The scan itself."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, zip_longest

import av
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.footage import Footage
from gamerec_platform.media.images import depth_codes, luma
from gamerec_platform.media.video import MAX_FRAMES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.recording import MEDIA_STREAMS, Clock
from gamerec_platform.model.schemas import conform
from gamerec_platform.steps.scan.evidence import EvidenceCollector
from gamerec_platform.steps.scan.job import Samples, ScanJob, quick_stretches, sample_frames
from gamerec_platform.steps.scan.media_files import FALLBACK_RATE, MediaFile, clock_of, keyframe_index
from gamerec_platform.steps.stored import DAMAGED_FRAMES, EVIDENCE_PREFIX, MEDIA_FILES, SIZES, scanned_clock
from gamerec_platform.store.outputs import Result

Pair = tuple[int, av.VideoFrame | None, np.ndarray | None]  # a frame's number, its picture and its depth codes
Damaged = dict[str, np.ndarray]  # frames, by stream; a pass fills it in when it ends
DECODED = ("video", "depth")
EVIDENCE_RATES = (1, 240)  # a header can claim any rate, and the evidence grows with its square
MISJUDGED_SHARE = 0.01  # samples that were planned on a length this far out are not spread evenly


def scan_media(job: ScanJob, advance: Callable[[int], None] = lambda _: None) -> Result:
    if job.index:
        tables = job.index.tables
        is_readable = not len(
            tables["media_files"].filter(pc.field("fault").is_valid() & pc.field("stream").isin(DECODED))
        )
        clock = scanned_clock(tables, job.index.facts)
        taken = (
            _sought_samples(job, tables["keyframes"], clock, advance) if is_readable else Samples(np.zeros(0)).table()
        )
        return Result({**tables, "raw_samples": taken}, job.index.facts)
    root = job.storage.locate(job.recording.root)
    files = [MediaFile(file, job.recording, root, lambda: advance(0)) for file in job.recording.present(*MEDIA_STREAMS)]
    videos, depths = ([file for file in files if file.source.stream == stream] for stream in ("video", "depth"))
    decodes_all = job.takes_evidence and not job.quick
    for file in files:
        if not decodes_all or file.source.stream not in DECODED:
            file.count()

    damaged: Damaged = {}
    pairs = _everything(job, videos, depths, damaged) if decodes_all else _stretches(job, files, videos, damaged)
    first = next(pairs, None)  # by now the first video is open, and has told its rate and length
    rate = float(np.clip(float(next((video.rate for video in videos if video.rate), FALLBACK_RATE)), *EVIDENCE_RATES))
    expected = decodes_all * sum(video.expected_frames or video.source.declared_frames or 0 for video in videos)
    evidence, sizes = EvidenceCollector(rate), _Sizes()
    samples = Samples(
        sample_frames(int(np.clip(expected, 0, MAX_FRAMES)), rate, job.samples) if job.samples else np.zeros(0)
    )
    for frame, picture, codes in chain([first] if first else [], pairs):
        evidence.add(frame, None if picture is None else luma(picture), codes)
        samples.offer(frame, picture, codes)
        sizes.add(frame, picture, codes)
        advance(1)

    clock, taken = clock_of(videos), samples.table()
    if job.samples and not any(file.fault for file in (*videos, *depths)):
        wanted = sample_frames(clock.frames, clock.fps, job.samples)
        if len(wanted) != len(taken) or abs(expected - clock.frames) > MISJUDGED_SHARE * clock.frames:
            with _noting_faults(files):
                taken = _sought_samples(job, keyframe_index(files), clock, advance)
    rows = [vars(file) | {"path": file.source.path, "stream": file.source.stream} for file in files]
    spoilt = pa.concat_tables(
        [DAMAGED_FRAMES.empty_table()]
        + [conform(DAMAGED_FRAMES, {"frame": frames}, stream=stream) for stream, frames in damaged.items()]
    )
    tables = {
        "media_files": pa.Table.from_pylist(rows, MEDIA_FILES),
        "keyframes": keyframe_index(files),
        "clock": pa.table({"edges_s": clock.edges_s}),
        "raw_samples": _undamaged(taken, damaged),
        "damaged_frames": spoilt,
        "sizes": pa.Table.from_pylist(sizes.rows, SIZES),
    } | {EVIDENCE_PREFIX + name: table for name, table in evidence.finish(clock.frames).items()}
    facts = {
        "frames": clock.frames,
        "fps": clock.fps,
        "evidence_fps": rate,
        "first_pts_s": clock.first_pts_s,
        "quick": job.quick,
    }
    return Result(tables, facts)


class _Sizes:
    def __init__(self) -> None:
        self.rows: list[dict[str, object]] = []
        self._latest: dict[str, tuple[int, ...]] = {}

    def add(self, frame: int, picture: av.VideoFrame | None, codes: np.ndarray | None) -> None:
        shapes = {"video": picture and (picture.height, picture.width), "depth": None if codes is None else codes.shape}
        for stream, shape in shapes.items():
            if shape and shape != self._latest.get(stream):
                self._latest[stream] = shape
                self.rows.append({"stream": stream, "frame": frame, "width": shape[1], "height": shape[0]})


def _everything(job: ScanJob, videos: list[MediaFile], depths: list[MediaFile], damaged: Damaged) -> Iterator[Pair]:
    pictures = chain.from_iterable(video.decode(job.threads) for video in videos)
    codes = (
        depth_codes(frame, depth.source.path, job.recording) for depth in depths for frame in depth.decode(job.threads)
    )
    yield from ((frame, *pair) for frame, pair in enumerate(zip_longest(pictures, codes)))
    for stream, files in (("video", videos), ("depth", depths)):
        starts = np.cumsum([0, *(file.frames for file in files)])
        own = (start + file.damaged_frames for start, file in zip(starts, files, strict=False))
        damaged[stream] = np.concatenate([np.zeros(0, int), *own])


def _stretches(job: ScanJob, files: list[MediaFile], videos: list[MediaFile], damaged: Damaged) -> Iterator[Pair]:
    if job.takes_evidence and (videos := [file for file in videos if file.frames]):
        index, sizes = keyframe_index(videos), np.concatenate([video.packet_bytes for video in videos])
        keyframes = index["file_start"].to_numpy() + index["frame"].to_numpy()
        with _noting_faults(files):
            yield from _ranges(
                job, keyframe_index(files), quick_stretches(sizes, keyframes, clock_of(videos).fps), damaged
            )


def _sought_samples(job: ScanJob, index: pa.Table, clock: Clock, advance: Callable[[int], None]) -> pa.Table:
    assert job.samples
    samples, damaged = Samples(wanted := sample_frames(clock.frames, clock.fps, job.samples)), Damaged()
    for pair in _ranges(job, index, ((frame, frame + 1) for frame in wanted.tolist()), damaged):
        samples.offer(*pair)
        advance(0)
    return _undamaged(samples.table(), damaged)


def _undamaged(samples: pa.Table, damaged: Damaged) -> pa.Table:
    return samples.filter(~np.isin(samples["frame"].to_numpy(), np.concatenate([[], *damaged.values()])))


@contextmanager
def _noting_faults(files: list[MediaFile]) -> Iterator[None]:
    try:
        yield
    except ContentError as error:
        next(file for file in files if file.source.path == error.path).fault = str(error)


def _ranges(job: ScanJob, index: pa.Table, ranges: Iterable[tuple[int, int]], damaged: Damaged) -> Iterator[Pair]:
    root = job.storage.locate(job.recording.root)
    depth_path = next((file.path for file in job.recording.present("depth")), "")
    with ExitStack() as stack:
        pictures, depths = (
            stack.enter_context(Footage(root, job.recording, stream, index, job.threads))
            for stream in ("video", "depth")
        )
        for start, end in ranges:
            for picture, depth in zip_longest(pictures.read(start, end), depths.read(start, end)):
                codes = depth and depth_codes(depth[1], depth_path, job.recording)
                yield (picture or depth)[0], picture and picture[1], codes
        damaged |= {"video": pictures.damaged_frames(), "depth": depths.damaged_frames()}
