"""Find the sessions that a mapping describes, and read their logs by it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, described
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.mapped.camera import read_lens, read_pose
from gamerec_platform.layouts.mapped.input import read_input
from gamerec_platform.layouts.mapped.patterns import Match, candidates, is_numbered, is_timed, look_up, matching
from gamerec_platform.layouts.mapped.runs import Run, nearest, summary
from gamerec_platform.layouts.mapped.session import Session
from gamerec_platform.layouts.reading.fields import Kind, Renames, listed
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.findings import Code, Finding
from gamerec_platform.model.mapping import Depth, DepthValues, Lookup, Mapping, Overlay
from gamerec_platform.model.recording import MAPPED_DEPTH, Clock, DepthEncoding, Logs, RecordingInfo, SourceFile, Stream
from gamerec_platform.model.wording import counted

MAX_IMAGES = 100_000  # of one stream: each is listed, hashed and stored as a file of its own
MOST_SKIPPED = 100  # for each image that is there; numbers that skip more are no count of frames
SAME_MOMENT = 0.6  # In frames: a depth map whose time is further from a picture's is not that picture's.
DEPTH_K = 4000  # gives every distance from far / 1000 on a like precision
STREAMS: dict[str, Stream] = {"pose": "pose", "intrinsics": "telemetry", "picture": "telemetry", "input": "input"}


def mapped_layout(name: str, mapping: Mapping) -> Layout:
    return Layout(name, (), partial(find, name, mapping), partial(read, mapping))


def find(layout: str, mapping: Mapping, folder: Folder, renames: Renames) -> Iterator[RecordingInfo | HalfSession]:
    patterns = {f"{key}.path": section.path for key, section in mapping.sections.items()}
    patterns |= {f"{key}.file": lookup.file for key, lookup in mapping.lookups.items()}
    by_name = defaultdict[str, dict[str, list[Match]]](lambda: defaultdict(list))
    for key, pattern in patterns.items():
        for match in matching(pattern, candidates(folder, pattern)):
            by_name[match.name.lower()][key].append(match)
    common = by_name.pop("", {}) if "{name}" in mapping.picture.path else {}
    optional = tuple(f"{key}." for key, section in mapping.sections.items() if section.optional and key != "picture")
    held = ""
    for own in by_name.values():
        name, found = next(iter(own.values()))[0].name, {**common, **own}
        if lacks := [key for key in patterns if key not in found and not key.startswith(optional)]:
            held = held or listed(summary(folder.paths()))
            lacks = [f"{patterns[key].replace('{name}', name)} ({key})" for key in lacks]
            paths = [(folder.location / match.path).uri for matches in own.values() for match in matches]
            source = (folder.location / name).uri if name else folder.location.uri
            yield HalfSession(source, layout, [*lacks[:-1], f"{lacks[-1]}; its files are {held}"], paths)
            continue
        bare = RecordingInfo(
            session_id=name or folder.location.name, layout=layout, root=folder.location.uri, anchor=name
        )
        yield described(bare, _Files(mapping, folder, name, found, patterns, common).describe)


@dataclass(frozen=True)
class _Files:
    mapping: Mapping
    folder: Folder
    name: str
    found: dict[str, list[Match]]
    patterns: dict[str, str]
    common: dict[str, list[Match]]  # those that serve every session of the folder
    findings: list[Finding] = field(default_factory=list)
    hints: dict[str, int] = field(default_factory=lambda: {"first_frame": 0, "stride": 1})

    def describe(self) -> dict[str, object]:
        for key, matches in self.found.items():
            self._check(key, matches)
        picture, depth = self.mapping.picture, self.mapping.depth if "depth.path" in self.found else None
        fps, run = self._value("picture.fps", picture.fps, "number"), self._run("picture")
        if fps is not None and not 0.001 <= fps <= 1000:
            raise ContentError(self.found["picture.fps.file"][0].path, f"gives {fps:g} for picture.fps")
        if run and not fps:
            fps = float(f"{1 / run.step:.4g}")
            if not 0.001 <= fps <= 1000:
                raise ContentError(picture.path, f"is named for {fps:g} frames a second; see to picture.ticks_per_s")
        files = self._pictures(run, fps) + (self._depths(depth, run) if depth else [])
        # Version 1 knew no gaps in time, no stand-ins or damage among depth maps, and only some channels of an EXR.
        has_gaps = run and run.lost and not is_timed(picture.path)
        has_maps = depth and (is_numbered(depth.path) or depth.path.lower().endswith(".exr"))
        is_new = has_gaps or has_maps or (depth and (depth.planes or depth.valid))
        others = {
            match.path: self.folder.file(
                match.path,
                "manifest" if key.endswith(".file") else STREAMS[key.split(".")[0]],
                is_shared=key in self.common,
            )
            for key, matches in reversed(self.found.items())
            if key not in ("picture.path", "depth.path")
            for match in matches
        }
        return {
            "session_id": self._value("id", self.mapping.id, "text"),
            "title": self._value("title", self.mapping.title, "text"),
            "supplier_session_id": self._value("play", self.mapping.play, "text"),
            "files": (*files, *(others[path] for path in sorted(others))),
            "fps": fps,
            "has_constant_rate": not is_timed(picture.path) and not picture.times,
            "picture_format": picture.format,
            "media_version": 2 if is_new else 1,
            "blanks": picture.blank and self._blanks(picture.blank),
            "depth": depth
            and DepthEncoding(
                transform=MAPPED_DEPTH,
                k=DEPTH_K,
                top_code=1023,
                max_valid_code=1022,
                far_m=depth.far,
                near_plane_cm=None,
                has_scale=depth.metric,
            ),
            "depth_values": depth and DepthValues(**depth.model_dump(include=set(DepthValues.model_fields))),
            "hints": self.hints,
            "findings": tuple(self.findings),
        }

    def _check(self, key: str, matches: Sequence[Match]) -> None:
        if len(matches) > MAX_IMAGES:
            raise ContentError(self.patterns[key], f"({key}) is more than {MAX_IMAGES:,} files, which is the limit")
        for one, other in pairwise(matches):
            if one.number == other.number:
                advice = "{name} makes a session of each, and {n} or {part} puts them in order"
                raise ContentError(one.path, f"and {other.path} both match {key} = {self.patterns[key]!r}; {advice}")

    def _value(self, key: str, given: Any, kind: Kind) -> Any:
        if isinstance(given, Lookup):
            path = self.found[f"{key}.file"][0].path
            return look_up(key, given, self.folder.reader(path), path, kind)
        if not isinstance(given, str):
            return given
        place = self.folder.location
        words = {"{name}": self.name, "{folder}": place.name, "{parent}": place.parent.name}
        return re.sub("|".join(map(re.escape, words)), lambda word: words[word[0]], given)

    def _blanks(self, overlay: Overlay) -> tuple[tuple[float, ...], ...]:
        box = self._value("picture.blank.box", overlay.box, "any")
        size = [self._value(f"picture.blank.{side}", getattr(overlay, side), "number") for side in ("width", "height")]
        is_box = isinstance(box, list) and len(box) == 4 and all(isinstance(each, int | float) for each in box)
        if not is_box or min(box[2:]) < 0 or min(size) <= 0:
            words = f"gives {box!r:.60} in {size} for picture.blank, which takes [left, top, width, height] in a size"
            raise ContentError(self.found["picture.blank.box.file"][0].path, words)
        start, end = (np.cumsum([box[:2], box[2:]], axis=0) / size).clip(0, 1)
        return ((*start.tolist(), *end.tolist()),) if (start < end).all() else ()

    def _run(self, key: str) -> Run | None:
        if not is_numbered(pattern := self.patterns[f"{key}.path"]):
            return None
        run = Run.of(pattern, matches := self.found[f"{key}.path"], self.mapping.picture.ticks_per_s)
        if run.lost > MOST_SKIPPED * len(matches) and not is_timed(pattern):
            far = matches[int(np.diff(run.places).argmax()) + 1].path
            raise ContentError(far, f"lies too far on to count frames in {key}.path; if it is a time, write {{time}}")
        return run

    def _pictures(self, run: Run | None, fps: float) -> list[SourceFile]:
        """Where numbers are skipped, the picture before the gap lasts longer, so that no later one comes early."""
        paths = [match.path for match in self.found["picture.path"]]
        if not run:
            return [self.folder.file(path, "video") for path in paths]
        times_s = run.marks.tolist()
        if not is_timed(self.patterns["picture.path"]):
            times_s = (run.places / fps).tolist() if run.lost else [None] * len(paths)
            self.hints.update(first_frame=int(run.marks[0]), stride=int(run.step))
            if run.lost:
                before = paths[int((np.diff(run.places) > 1).argmax())]
                words = (
                    f"The pictures skip {counted(run.lost, 'number')}, first after {before}. Those are gaps in time."
                )
                self.findings.append(Finding("warning", Code.INDEX_GAP, words))
        return [self.folder.file(p, "video", declared_frames=1, time_s=t) for p, t in zip(paths, times_s, strict=True)]

    def _depths(self, depth: Depth, pictures: Run | None) -> list[SourceFile]:
        """Each picture takes the map of its number or its time. Where that is lost, the nearest stands in."""
        paths = [match.path for match in self.found["depth.path"]]
        if not (maps := self._run("depth")):
            return [self.folder.file(path, "depth") for path in paths]
        own = maps.places if depth.first_frame is None else (maps.marks - depth.first_frame) / maps.step
        if not pictures:
            wanted = np.arange(min(max(own[-1], 0), MAX_IMAGES) + 1)
        elif is_timed(depth.path) != is_timed(self.patterns["picture.path"]):
            wanted = own if len(own) == len(pictures.places) and not maps.lost else pictures.places
        else:
            first = pictures.marks[0] if depth.first_frame is None else depth.first_frame
            own, wanted = (maps.marks - first) / pictures.step, (pictures.marks - pictures.marks[0]) / pictures.step
            self.hints.update(first_map=round(own[0]), last_map=round(own[-1]))
        taken = nearest(own, wanted)
        is_lost = np.abs(own[taken] - wanted) > (SAME_MOMENT if is_timed(depth.path) else 0)
        advice = "If the maps count from another number than the pictures, give it as depth.first_frame"
        if is_lost.all():
            raise ContentError(paths[0], f"and the other depth maps share no number or time with a picture. {advice}")
        if is_lost.any():
            words = f"There is no depth map for {counted(is_lost.sum(), 'frame')}, from frame {is_lost.argmax()} on."
            self.findings.append(Finding("warning", Code.INDEX_GAP, f"{words} {advice}."))
        pairs = zip(taken.tolist(), is_lost.tolist(), strict=True)
        return [self.folder.file(paths[n], "depth", declared_frames=1, is_stand_in=lost) for n, lost in pairs]


def read(mapping: Mapping, files: LogFiles, clock: Clock) -> Logs:
    session = Session(mapping, files, clock)
    pose, played = read_pose(session, mapping.pose) if mapping.pose else None, read_input(session)
    intrinsics, focal_scales = read_lens(session, mapping.intrinsics) if mapping.intrinsics else (None, None)
    files.findings[:] = dict.fromkeys(files.findings)  # one file may be read for several streams
    return Logs(played, pose, row_counts=session.row_counts, intrinsics=intrinsics, focal_scales=focal_scales)
