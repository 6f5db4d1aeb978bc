"""Draft a mapping from the names, columns and values of one recording's files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from gamerec_platform.guessing.columns import Keys, Unsure, input_keys, lens_fields, pose_keys
from gamerec_platform.guessing.depth import depth_keys
from gamerec_platform.guessing.peek import FEWEST_ROWS, Peek, peek, words
from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.mapped.patterns import is_numbered, is_timed, matching
from gamerec_platform.layouts.mapped.rows import FORMATS
from gamerec_platform.layouts.mapped.runs import TICKS, USUAL_FPS, Run, likeliest_ticks, literal, runs_in
from gamerec_platform.media.stills import ARRAY_SUFFIXES, IMAGE_SUFFIXES, STILL_SUFFIXES, open_media
from gamerec_platform.media.video import VIDEO_SUFFIXES
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.mapping import ROW
from gamerec_platform.model.recording import RecordingInfo

LOG_SUFFIXES = (*FORMATS, ".csv", ".tsv", ".txt", ".log")
SHORT = 2 * FEWEST_ROWS  # So few files are a run, and so few rows a log, only beside as few pictures.
SAME_CLOCK_S, AT_THE_START_S = 60, 2
MOST_LOGS = 50
OTHER_START = "the pictures begin with another number; if that is because some are lost, delete this"
WIDEST_RADIANS = 3.2  # No field of view has so few degrees.
_DEPTH, _NO_PICTURE = r"depth|disp|dist|(^|_)z(buf(fer)?)?(_|$)", r"normal|mask|seg|flow|albedo|thumb|preview"
_PLAIN = (
    r"(videos?|rgb|colou?r|images?|imgs?|frames?|recording|clip|capture|screen|game(play)?|cam(era)?|pic(ture)?s?|data)"
)
_TIME = r"(t|ts|time|timestamp|stamp|qpc|clock|ticks?|elapsed|utc|epoch|[mun]s|seconds|millis|micros|when|at)(_.*)?"
_FRAME = r"(frame|index|idx|step|image|img|picture|n|i|f|k)(_?(id|idx|index|no|nr|num|number))?"


@dataclass
class Draft:
    """`keys` is a mapping as TOML would give it, in which a value may be `Unsure`."""

    root: Folder
    name: str  # of the recording that it is drafted from; empty where a folder holds one
    keys: Keys = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    usual_depth: float | None = None  # the median distance in a depth map, as it is drafted


def settled(keys: Any) -> Any:
    """Without the doubts."""
    if isinstance(keys, Unsure):
        return keys.value
    if isinstance(keys, dict):
        return {key: value for key, given in keys.items() if (value := settled(given)) is not None}
    return list(map(settled, keys)) if isinstance(keys, list) else keys


def _runs(folder: Folder) -> dict[str, list[str]]:
    """Each file by itself, but for runs of stills and of logs with one a frame, which go by their pattern."""
    shapes = runs_in(path for path in folder.paths() if path.isprintable())
    stills = {key: paths for key, paths in shapes.items() if key.lower().endswith(IMAGE_SUFFIXES)}
    counts, runs = {len(paths) for paths in stills.values()}, dict[str, list[str]]()
    for key, paths in shapes.items():
        is_run = (len(paths) > SHORT or len(paths) in counts) and not key.lower().endswith(VIDEO_SUFFIXES)
        runs |= {key: paths} if is_run else {literal(path): [path] for path in paths}
    return runs


def _pictures(runs: dict[str, list[str]]) -> list[str]:
    def is_picture(key: str) -> bool:
        is_media = key.lower().endswith(IMAGE_SUFFIXES if runs[key][1:] else VIDEO_SUFFIXES)
        return is_media and not re.search(f"{_DEPTH}|{_NO_PICTURE}", words("/".join(key.split("/")[-3:])))

    def doubts(key: str) -> tuple[bool, bool]:
        return 1 < len(runs[key]) <= SHORT, not re.search("rgb|colou?r", key.lower())

    return sorted(filter(is_picture, runs), key=doubts)


def _with_name(path: str, name: str) -> str:
    """Only its first place in each part of the path is taken for the name."""
    place = rf"(?<![^\W_])(?<!{{){re.escape(name)}(?![^\W_])"
    return "/".join(re.sub(place, "{name}", part, count=1) for part in path.split("/")) if name else path


def _session_name(picture: str, others: list[str]) -> str:
    """The longest part of the picture's path that other files are named after too. Depth, if any, must be."""
    others = [key for key in others if re.search(_DEPTH, words(key)) and key.lower().endswith(STILL_SUFFIXES)] or others
    parts = [PurePosixPath(picture).stem, *reversed(picture.split("/")[:-1])]
    for part in (part for part in parts if not is_numbered(part)):
        cuts = [found.span() for found in re.finditer(r"[^\W_]+", part)]
        names = [part[:end] for _, end in reversed(cuts)] + [part[start:] for start, _ in cuts[1:]]
        for name in (name for name in names if not re.fullmatch(_PLAIN, name.lower())):
            if "?" not in name and any(_with_name(other, name) != other for other in others):
                return name
    return ""


def draft_mapping(top: Folder) -> Draft:
    """From the first recording. Its folder is the nearest one around its picture that holds a log or depth."""
    if not (pictures := _pictures(runs := _runs(top))):
        raise UsageError(f"{top.location.uri} holds no video and no run of numbered images")
    chain = [top]
    for part in runs[pictures[0]][0].split("/")[:-1]:
        chain.append(chain[-1].folders[part])
    for depth in reversed(range(len(chain))):
        runs, picture = _runs(root := chain[depth]), pictures[0].split("/", depth)[-1]
        others = [key for key in runs if key.lower().endswith(LOG_SUFFIXES) or re.search(_DEPTH, words(key))]
        if others:
            break
    else:
        raise UsageError(f"{top.location.uri} holds no log and no depth; `--layout video` takes videos as they are")
    name = _session_name(picture, others)
    own = {_with_name(key, name): runs[key] for key in runs if _with_name(key, name) != key}
    siblings = {match.path for pattern in own for match in matching(pattern, root.paths())}
    common = {key: paths for key, paths in runs.items() if paths[0] not in siblings}
    return _Drafter(Draft(root, name), own | common, _with_name(picture, name)).drafted()


class _Drafter:
    def __init__(self, draft: Draft, runs: dict[str, list[str]], picture: str) -> None:
        self.draft, self.keys, self.runs, self.picture = draft, draft.keys, runs, picture
        self.frames, self.fps = len(runs[picture]), 0.0
        self.keys["picture"] = {"path": picture} | self._name_ticks(picture)
        self.run = self._run(picture, self.keys["picture"].get("ticks_per_s", 1))
        self.logs: list[Peek] = []
        self.documents: list[Peek] = []

    def drafted(self) -> Draft:
        depth, faults = self._depth(), {}
        names = [key for key in self.runs if key.lower().endswith(LOG_SUFFIXES) and key != depth.get("path")]
        for key in names[:MOST_LOGS]:
            try:
                for found in peek(self.draft.root, key, self.runs[key]):
                    if found.count == 1:
                        self.documents.append(found)
                    elif not found.inside or found.count > SHORT or 1 < self.frames <= 2 * SHORT:
                        self.logs.append(found)
            except ContentError as error:
                faults[key] = f" ({error.cause})"
        self._rate()
        if title := self._lookup("game(_name|_title)?|title", is_number=False):
            self.keys["title"] = title[0]
        self.keys |= {"depth": depth} if depth else {}
        inputs = []
        self.logs.sort(key=lambda log: not (log.names_images or re.search("cam|pose|traj", log.path.lower())))
        for log in self.logs:
            pose = pose_keys(log)
            if pose and "pose" not in self.keys:
                unit = self._lookup("(units?|world)_(per|to)_met(er|re)s?")
                self.keys["pose"] = self._placed(log) | pose | ({"units_per_metre": unit[0]} if unit else {})
            taken = {name for given in settled(pose).values() if isinstance(given, list) for name in given}
            if played := input_keys(log, taken):
                inputs.append(self._placed(log, are_events=bool({"type", "key"} & played.keys())) | played)
        self._lens()
        self.keys |= {"input": inputs if inputs[1:] else inputs[0]} if inputs else {}
        used = set(_texts(settled(self.keys)))
        self.draft.unused = [key + faults.get(key, "") for key in self.runs if key not in used]
        for log in (log for log in self.logs if log.path in used):
            sections = (*settled(self.keys).values(), *settled(inputs), self.keys["picture"].get("times"))
            own = _texts([each for each in sections if isinstance(each, dict) and each.get("path") == log.path])
            named = {re.sub(r"^-|\[[\d:]+\]$", "", text) for text in own}
            self.draft.unused += [f"{name} in {log.path}" for name in log.columns if name not in named]
        return self.draft

    def _run(self, pattern: str, ticks_per_s: float = 1) -> Run:
        return Run.of(pattern, matching(pattern, self.runs[pattern]), ticks_per_s)

    def _name_ticks(self, pattern: str) -> Keys:
        ticks = likeliest_ticks(self._run(pattern)) if "{time}" in pattern else 1
        return {"ticks_per_s": ticks} if ticks > 1 else {}

    def _lookup(self, pattern: str, is_number: bool = True) -> tuple[Keys, Any] | None:
        """A value in a small file of the session's, and how a mapping names it."""
        for document in self.documents:
            for name in document.scalars(pattern) if is_number else document.named(pattern):
                value = document.numbers[name][0, 0] if is_number else document.columns[name][0]
                if is_number or (value and isinstance(value, str)):
                    return {"file": document.path, "field": name}, value
        return None

    def _rate(self) -> None:
        picture = self.keys["picture"]
        if not is_numbered(self.picture):
            file = self.draft.root.file(self.runs[self.picture][0], "video")
            bare = RecordingInfo(session_id="draft", layout="draft", root="")
            with open_media(self.draft.root.reader(file.path), file, bare) as video:
                self.frames, self.fps = sum(1 for _ in video.packets()), float(video.nominal_rate or USUAL_FPS)
        elif is_timed(self.picture):
            self.fps = 1 / self.run.step
        elif (declared := self._lookup("fps|frame_?rate|rate|hz")) and declared[1] > 0:
            picture["fps"], self.fps = declared
        elif clock := self._frame_clock():
            rates = np.multiply(TICKS, self.run.places[-1] / np.ptp(clock[2]))
            picture["fps"] = self.fps = round(float(rates[np.abs(np.log(rates / USUAL_FPS)).argmin()]), 2)
        else:
            picture["fps"], self.fps = Unsure(USUAL_FPS, "no file says it"), USUAL_FPS

    def _depth(self) -> Keys:
        for key, paths in sorted(self.runs.items(), key=lambda run: not re.search(_DEPTH, words(run[0]))):
            is_named = bool(re.search(_DEPTH, words(key)))
            is_stack = is_named and key.lower().endswith((*VIDEO_SUFFIXES, ".hevc", *ARRAY_SUFFIXES))
            is_run = paths[1:] and key.lower().endswith(STILL_SUFFIXES) and not re.search(_NO_PICTURE, words(key))
            is_run = is_run and (is_named or len(paths) > SHORT or len(paths) == self.frames)
            if key == self.picture or not (is_stack or is_run):
                continue
            if found := depth_keys(self.draft.root, paths[len(paths) // 2], may_be_packed=is_named):
                keys, self.draft.usual_depth = found
                run, are_counted = self._run(key), "{n}" in key and "{n}" in self.picture
                if are_counted and run.marks[0] != self.run.marks[0] and np.array_equal(run.places, self.run.places):
                    keys["first_frame"] = Unsure(int(run.marks[0]), OTHER_START)
                return {"path": key} | keys | {"metric": False}
        return {}

    def _lens(self) -> None:
        for log in (*self.documents, *self.logs):
            if fields := lens_fields(log):
                looked_up = {key: {"file": log.path, "field": name} for key, name in fields.items()}
                self.keys["intrinsics"] = looked_up if log.count == 1 else self._placed(log) | fields
                views = [np.fmax.reduce(log.numbers[name])[0] for key, name in fields.items() if "fov" in key]
                if views and views[0] < WIDEST_RADIANS:
                    self.keys["intrinsics"]["radians"] = True
                return

    def _frame_clock(self) -> tuple[Peek, str, np.ndarray] | None:
        """A log with one time for each frame."""
        counts = (self.frames, self.frames + self.run.lost)
        clocks = ((log, *time) for log in self.logs if log.count in counts for time in _rising(log, _TIME))
        return next(clocks, None)

    def _ticks(self, times: np.ndarray) -> int:
        return min(TICKS, key=lambda rate: abs(np.log(np.ptp(times) / rate * self.fps / self.frames)))

    def _placed(self, log: Peek, are_events: bool = False) -> Keys:
        keys = _file_keys(log)
        if is_numbered(log.path):
            return keys | self._name_ticks(log.path)
        if image := self._image_field(log):
            return keys | {"image": image}
        first, last = self.run.marks[[0, -1]] if "{n}" in self.picture else (0, self.frames - 1)
        is_one_a_frame = log.count in (self.frames, self.frames + self.run.lost) and not are_events
        time = next(_rising(log, _TIME), None)
        if time and is_timed(self.picture):  # Rows that are on the pictures' own clock go by it.
            is_one_a_frame &= abs(time[1][0] / self._ticks(time[1]) - self.run.marks[0]) > AT_THE_START_S
        for name, numbers in _rising(log, _FRAME):
            if is_one_a_frame and numbers[0] in {0, 1} - {first} and numbers[-1] - numbers[0] == last - first:
                own = Unsure(int(numbers[0]), OTHER_START) if "{n}" in self.picture else int(numbers[0])
                return keys | {"frame": name, "first_frame": own}
            ends_alike = -1 / 2 < (numbers[-1] - last) / (last + 1 - first) <= 1 / 4
            if ends_alike and numbers[0] >= 0 and not (numbers % 1).any():
                return keys | {"frame": name}
        if is_one_a_frame or not time:
            return keys if is_one_a_frame else keys | {"time": Unsure(None, "no field says when a row was logged")}
        name, times = time
        rate = self._ticks(times)
        return keys | {"time": name} | ({"ticks_per_s": rate} if rate > 1 else {}) | self._start(times[0], rate)

    def _image_field(self, log: Peek) -> str | None:
        """Return the field whose values are the names of the pictures."""
        stems = {PurePosixPath(path).stem.lower() for path in self.runs[self.picture]}
        for name in (name for name in log.columns if name not in log.numbers and not re.search(_DEPTH, words(name))):
            named = {PurePosixPath(text.replace("\\", "/")).stem.lower() for text in log.texts(name)}
            if len(named & stems) > 1:
                return name
        return ROW if log.names_images and is_numbered(self.picture) else None

    def _start(self, first: float, rate: int) -> Keys:
        for document in self.documents:
            for name in document.scalars(r"(.*(start|begin|first|origin|zero).*|t_?0.*|.*0_.*)"):
                if (start := document.numbers[name][0, 0]) and abs(start - first) < SAME_CLOCK_S * rate:
                    return {"start": {"file": document.path, "field": name}}
        if is_timed(self.picture) and abs(first / rate - self.run.marks[0]) < SAME_CLOCK_S:
            return {}
        if (clock := self._frame_clock()) and (start := clock[2][0]):
            own = self._ticks(clock[2])
            if abs(start / own - first / rate) < SAME_CLOCK_S:
                times = _file_keys(clock[0]) | {"time": clock[1]} | ({"ticks_per_s": own} if own > 1 else {})
                self.keys["picture"]["times"] = times
                return {}
        if abs(first) < AT_THE_START_S * rate:
            return {}
        return {"start": Unsure("first", "no file says when the picture starts, so the first row is taken for it")}


def _file_keys(log: Peek) -> Keys:
    return {"path": log.path} | ({"rows": log.inside} if log.inside else {})


def _rising(log: Peek, pattern: str) -> Iterator[tuple[str, np.ndarray]]:
    """The fields of such a name that keep growing. In bare rows, that may be the first number."""
    columns = {name: log.numbers[name] for name in log.scalars(pattern)}
    for name, values in (columns | ({f"{ROW}[0]": log.numbers[ROW]} if ROW in log.numbers else {})).items():
        known = values[np.isfinite(values[:, 0]), 0]
        if len(known) > len(values) / 2 and known[-1] > known[0] and (np.diff(known) >= 0).mean() > 0.95:
            yield name, known


def _texts(keys: Any) -> Iterator[str]:
    for value in keys.values() if isinstance(keys, dict) else keys if isinstance(keys, list) else ():
        yield from [value] if isinstance(value, str) else _texts(value)
