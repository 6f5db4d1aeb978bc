"""Hashes, counts, rates and lengths that must agree, and what the decoder itself met."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.media.stills import STILL_SUFFIXES
from gamerec_platform.model.columns import shifted, uneven_steps
from gamerec_platform.model.findings import MAX_FINDINGS_A_KIND, Code, Finding
from gamerec_platform.model.recording import Clock, RecordingInfo, SourceFile
from gamerec_platform.model.wording import counted
from gamerec_platform.store.outputs import Result

REDACTED_SHARE = 0.1  # A file that lacks more than this share has lost records.
REDACTED_BYTES = 1024  # A redaction may take this much from any file, however small.
RATE_WITHIN = 0.01  # A declared frame rate may be off by this share.
AUDIO_WITHIN_S = 0.25  # An encoder pads the start and the end by a few of its own frames.
Media = list[dict[str, Any]]  # the rows of a scan's media_files
NAMES = {"video": "picture", "depth": "depth"}


def check_files(files: Iterable[SourceFile], hashes: Mapping[str, str | None]) -> Iterator[Finding]:
    for file in files:
        if file.size_bytes is None:
            yield Finding("error", Code.FILE_MISSING, f"{file.path} is declared, and absent.")
            continue
        lacking = 0 if file.declared_bytes is None else file.declared_bytes - file.size_bytes
        found = hashes[file.path]  # None for a file that was refused
        if not lacking and (found is None or (file.declared_sha256 or found).lower() == found):
            continue
        fault = f"{file.path} does not match its declared SHA-256"
        if lacking:
            fault = f"{file.path} has {file.size_bytes:,} bytes, and {file.declared_bytes:,} are declared"
        if file.is_media:
            yield Finding("error", Code.HASH_MISMATCH, f"{fault}.")
        elif lacking > max(REDACTED_SHARE * (file.declared_bytes or 0), REDACTED_BYTES):
            yield Finding("error", Code.FILE_TRUNCATED, f"{fault}: more is gone than a redaction explains.")
        elif lacking > 0:
            yield Finding("warning", Code.TEXT_REDACTED, f"{fault}, as after a redaction.")
        else:
            yield Finding("warning", Code.TEXT_CHANGED, f"{fault}: it was edited or saved again.")


def check_media(media: Media) -> Iterator[Finding]:
    for file in media:
        if file["fault"] and file["stream"] in ("video", "depth"):
            yield Finding("error", Code.UNREADABLE, file["fault"])
        elif file["fault"]:
            yield Finding("error", Code.MEDIA_DAMAGED, file["fault"])
        elif file["damaged_packets"] and file["path"].lower().endswith(STILL_SUFFIXES):
            yield Finding("warning", Code.DECODE_ERRORS, f"{file['path']} has fewer bits than the other depth maps.")
        elif file["damaged_packets"]:
            yield Finding("warning", Code.DECODE_ERRORS, f"{file['path']} has damaged packets.")


def check_counts(
    recording: RecordingInfo, media: Media, row_counts: Mapping[str, int], clock: Clock
) -> Iterator[Finding]:
    declared = {file.path: file.declared_frames for file in recording.files}
    slack_s = {file.path: file.declared_slack_s for file in recording.files}
    whole = [file for file in media if not file["fault"]]
    videos = [file for file in whole if file["stream"] == "video"]
    for video in videos:
        if declared[video["path"]] is not None:
            count = declared[video["path"]] or 0
            if abs(count - video["frames"]) > slack_s[video["path"]] * clock.fps:
                yield from _compare(f"the manifest's count for {video['path']}", count, video["frames"])
    if not videos or len(videos) < sum(file.stream == "video" for file in recording.files):
        return  # with part of the picture gone, every other count differs for that reason alone
    if len(videos) > 1 and None not in (counts := [declared[video["path"]] for video in videos]):
        yield from _compare("the manifest's count for all segments", sum(filter(None, counts)), clock.frames)
    depths = [file for file in whole if file["stream"] == "depth"]
    if depths and len(depths) == sum(file.stream == "depth" for file in recording.files):
        name = "the depth" if depths[1:] else depths[0]["path"]
        # Where images are lost, depth that is one frame longer would be a frame off from the gap on.
        has_gaps = recording.present("video")[0].time_s is not None and np.diff(clock.edges_s).max() * clock.fps > 1.5
        yield from _compare(name, sum(file["frames"] for file in depths), clock.frames, slack=0 if has_gaps else 1)
    for file in whole:
        if file["stream"] in ("normals", "rendition"):
            yield from _compare(file["path"], file["frames"], clock.frames)
    for name, count in row_counts.items():
        yield from _compare(name, count, clock.frames)


def _compare(name: str, count: int, decoded: int, slack: int = 1) -> Iterator[Finding]:
    if count != decoded:
        message = f"The picture has {counted(decoded, 'frame')}, and {name} has {count:,}."
        if abs(count - decoded) > slack:
            yield Finding("error", Code.COUNT_MISMATCH, message)
        else:
            yield Finding("warning", Code.COUNT_OFF_BY_ONE, message)


def check_rate(recording: RecordingInfo, clock: Clock) -> Iterator[Finding]:
    if not recording.has_constant_rate or not clock.frames:
        return
    if recording.fps and abs(recording.fps / clock.fps - 1) > RATE_WITHIN:
        message = f"{recording.fps:.6g} fps is declared, and the video runs at {clock.fps:.6g}. Times follow the video."
        yield Finding("warning", Code.RATE_DIFFERS, message)
    excess_s = np.diff(clock.edges_s[:-1]) - 1 / clock.fps
    if finding := uneven_steps("The video", np.arange(1, clock.frames), excess_s, clock.fps):
        yield finding


def check_audio(recording: RecordingInfo, media: Media, clock: Clock) -> Iterator[Finding]:
    declared = {file.path: file.declared_frames for file in recording.files}
    for file in (file for file in media if file["stream"] == "audio" and not file["fault"]):
        if declared[file["path"]] not in (None, file["frames"]):
            message = (
                f"{file['path']} inflates to {file['frames']:,} samples, and {declared[file['path']]:,} are declared."
            )
            yield Finding("error", Code.AUDIO_MISMATCH, message)
    for stream in ("audio", "video"):
        lengths = [file["audio_s"] for file in media if file["stream"] == stream and file["audio_s"] is not None]
        # Audio inside a video is padded in each file; a file of its own is exact.
        allowed = AUDIO_WITHIN_S * (len(lengths) if stream == "video" else 1)
        if lengths and clock.frames and abs(sum(lengths) - clock.edges_s[-1]) > allowed:
            message = f"The audio lasts {sum(lengths):.2f} s, and the picture {clock.edges_s[-1]:.2f} s."
            yield Finding("warning", Code.AUDIO_LENGTH, message)


def damaged_flags(scan: Result, decoded: np.ndarray, depth_shift: np.ndarray) -> pa.Array:
    """Return `is_damaged`, which is null for the frames in which no damage was looked for."""
    by_stream = damaged_frames(scan, len(decoded))
    damaged = by_stream["video"] | (shifted(by_stream["depth"], depth_shift) == 1)
    is_checked = decoded & ("damage" not in scan.facts["unchecked"])
    return pa.array(damaged, mask=~(is_checked | damaged))


def check_sizes(all_sizes: pa.Table) -> Iterator[Finding]:
    for stream, name in NAMES.items():
        sizes = all_sizes.filter(pc.field("stream") == stream).slice(0, MAX_FINDINGS_A_KIND + 1).to_pylist()
        for old, new in pairwise(sizes):
            message = (
                f"The {name} changes from {old['width']}×{old['height']} to {new['width']}×{new['height']} at frame "
                f"{new['frame']}. The session's size and lens are those of its first frame."
            )
            yield Finding("warning", Code.SIZE_CHANGES, message, new["frame"], new["frame"] + 1)


def damaged_frames(scan: Result, frames: int) -> dict[str, np.ndarray]:
    """Flag the frames that the decoder concealed or lost, by stream."""
    own = {stream: scan.table("damaged_frames").filter(pc.field("stream") == stream) for stream in NAMES}
    return {stream: np.isin(np.arange(frames), own[stream]["frame"].to_numpy()) for stream in NAMES}
