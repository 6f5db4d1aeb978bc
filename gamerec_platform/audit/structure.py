"""Counts, rates and lengths that must agree, each one counted on its own."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gamerec_platform.findings import Code, Finding
from gamerec_platform.session import Clock, Recording
from gamerec_platform.timing import uneven_steps

RATE_WITHIN = 0.01
AUDIO_WITHIN_S = 0.25  # an encoder pads the start and the end by a few of its own frames
Media = list[dict[str, Any]]  # the rows of a scan's media_files


def check_media(media: Media) -> Iterator[Finding]:
    for file in media:
        if file["fault"] and file["stream"] in ("video", "depth"):
            yield Finding("error", Code.UNREADABLE, file["fault"])
        elif file["fault"]:
            yield Finding("error", Code.MEDIA_DAMAGED, file["fault"])
        elif file["damaged_packets"]:
            yield Finding("warning", Code.DECODE_ERRORS, f"{file['path']} has damaged packets.")


def check_counts(recording: Recording, media: Media, row_counts: Mapping[str, int], clock: Clock) -> Iterator[Finding]:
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
    for file in whole:
        if file["stream"] in ("depth", "normals", "rendition"):
            yield from _compare(file["path"], file["frames"], clock.frames)
    for name, count in row_counts.items():
        yield from _compare(name, count, clock.frames)


def _compare(name: str, count: int, decoded: int) -> Iterator[Finding]:
    if count != decoded:
        message = f"The picture has {decoded:,} frames, and {name} has {count:,}."
        if abs(count - decoded) > 1:
            yield Finding("error", Code.COUNT_MISMATCH, message)
        else:
            yield Finding("warning", Code.COUNT_OFF_BY_ONE, message)


def check_rate(recording: Recording, clock: Clock) -> Iterator[Finding]:
    if not recording.has_constant_rate or not clock.frames:
        return
    if recording.fps and abs(recording.fps / clock.fps - 1) > RATE_WITHIN:
        message = f"{recording.fps:.6g} fps is declared, and the video runs at {clock.fps:.6g}. Times follow the video."
        yield Finding("warning", Code.RATE_DIFFERS, message)
    excess_s = np.diff(clock.edges_s[:-1]) - 1 / clock.fps
    if finding := uneven_steps("The video", np.arange(1, clock.frames), excess_s, clock.fps):
        yield finding


def check_audio(recording: Recording, media: Media, clock: Clock) -> Iterator[Finding]:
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
