"""Find the sessions that a mapping describes, and read their logs by it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gamerec_platform.layouts.folders import Folder, HalfSession, Layout, described
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.mapped.camera import read_lens, read_pose
from gamerec_platform.layouts.mapped.input import read_input
from gamerec_platform.layouts.mapped.patterns import Match, candidates, is_numbered, look_up, matching, summary
from gamerec_platform.layouts.mapped.session import Session
from gamerec_platform.layouts.reading.fields import Kind, Renames, listed
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.mapping import DepthValues, Lookup, Mapping
from gamerec_platform.model.recording import MAPPED_DEPTH, Clock, DepthEncoding, Logs, RecordingInfo, SourceFile, Stream

MAX_IMAGES = 100_000  # of one stream: each is listed, hashed and stored as a file of its own
MOST_ABSENT = 20  # that are named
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

    def describe(self) -> dict[str, object]:
        for key, matches in self.found.items():
            self._check(key, matches)
        picture, depth = self.mapping.picture, self.mapping.depth if "depth.path" in self.found else None
        pictures = self.found["picture.path"]
        numbers = [int(match.number) for match in pictures]
        first, stride = (numbers[0], math.gcd(*np.diff(numbers).tolist()) or 1) if "{n}" in picture.path else (0, 1)
        files = self._media("picture", "video", range(first, numbers[-1] + 1, stride))
        if depth:
            files += self._depths(first, stride)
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
        fps = self._value("picture.fps", picture.fps, "number")
        if fps is not None and not 0.001 <= fps <= 1000:
            raise ContentError(self.found["picture.fps.file"][0].path, f"gives {fps:g} for picture.fps")
        if "{time}" in picture.path and not fps and len(files) > 1:
            fps = picture.ticks_per_s / float(
                np.median(np.diff([match.number for match in pictures]) if pictures[1:] else 1)
            )
        return {
            "session_id": self._value("id", self.mapping.id, "text"),
            "title": self._value("title", self.mapping.title, "text"),
            "files": (*files, *(others[path] for path in sorted(others))),
            "fps": fps,
            "has_constant_rate": "{time}" not in picture.path and not picture.times,
            "picture_format": picture.format,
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
            "hints": {"first_frame": first, "stride": stride},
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

    def _media(self, key: str, stream: Stream, wanted: range) -> list[SourceFile]:
        """An image that is lost is named, since all after it would otherwise come a frame early."""
        matches, pattern = self.found[f"{key}.path"], self.patterns[f"{key}.path"]
        if not is_numbered(pattern):
            return [self.folder.file(match.path, stream) for match in matches]
        if "{time}" in pattern:
            ticks = self.mapping.picture.ticks_per_s
            return [self.folder.file(m.path, stream, declared_frames=1, time_s=m.number / ticks) for m in matches]
        present = {int(match.number): match.path for match in matches if int(match.number) in wanted}
        absent = zip(range(MOST_ABSENT), (number for number in wanted if number not in present), strict=False)
        return [self.folder.file(path, stream, declared_frames=1) for path in present.values()] + [
            SourceFile(path=pattern.replace("{n}", f"{{{number}}}").replace("{name}", self.name), stream=stream)
            for _, number in absent
        ]

    def _depths(self, first: int, stride: int) -> list[SourceFile]:
        """Each picture takes the map of its number, or the nearest in time. As many maps as pictures go in order."""
        pictures, maps = (np.array([m.number for m in self.found[f"{key}.path"]]) for key in ("picture", "depth"))
        if len(maps) == len(pictures) or "{n}" not in self.mapping.picture.path:
            first, stride = int(maps[0]), math.gcd(*np.diff(maps).astype(int).tolist()) or 1
        files = self._media("depth", "depth", range(first, max(first, int(maps[-1])) + 1, stride))
        if "{time}" not in self.patterns["depth.path"] or "{time}" not in self.mapping.picture.path:
            return files
        return [files[place] for place in np.searchsorted((maps[1:] + maps[:-1]) / 2, pictures)]


def read(mapping: Mapping, files: LogFiles, clock: Clock) -> Logs:
    session = Session(mapping, files, clock)
    pose, played = read_pose(session, mapping.pose) if mapping.pose else None, read_input(session)
    intrinsics, focal_scales = read_lens(session, mapping.intrinsics) if mapping.intrinsics else (None, None)
    files.findings[:] = dict.fromkeys(files.findings)  # one file may be read for several streams
    return Logs(played, pose, row_counts=session.row_counts, intrinsics=intrinsics, focal_scales=focal_scales)
