"""Settle a drafted mapping against the pixels, audit the recording by it, and write it as TOML."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any

import numpy as np
import tomlkit
from pydantic import ValidationError

from gamerec_platform.build.in_memory import InMemorySteps
from gamerec_platform.guessing.columns import UNITS, Keys, Unsure, has_named_angles
from gamerec_platform.guessing.depth import DEPTH_UNITS, USUAL_DEPTH_M
from gamerec_platform.guessing.draft import Draft, draft_mapping, settled
from gamerec_platform.layouts.folders import Folder
from gamerec_platform.layouts.log_files import LogFiles
from gamerec_platform.layouts.mapped.camera import angles_of, as_logged, in_our_axes, pose_fields, read_lens
from gamerec_platform.layouts.mapped.layout import find
from gamerec_platform.layouts.mapped.rows import Rows
from gamerec_platform.layouts.mapped.runs import nearest
from gamerec_platform.layouts.mapped.session import Session
from gamerec_platform.layouts.reading.fields import listed
from gamerec_platform.model.errors import ContentError, UsageError
from gamerec_platform.model.mapping import Mapping, Pose, directions
from gamerec_platform.model.progress import printable
from gamerec_platform.model.recording import Intrinsics, RecordingInfo
from gamerec_platform.model.repair import Correction
from gamerec_platform.model.settings import SessionSettings, Settings, TitleSettings
from gamerec_platform.steps.audit.geometry import Sample
from gamerec_platform.steps.audit.lag.signals import PictureMotion, Timeline
from gamerec_platform.steps.audit.options import Options
from gamerec_platform.steps.audit.reprojection import Camera, Pairs
from gamerec_platform.steps.stored import EVIDENCE, scanned_evidence, stored_clock
from gamerec_platform.steps.tracks import TRACK_SIZE, Tracks
from gamerec_platform.store.records import SessionRecord
from gamerec_platform.store.storage import Storage

# The usual ones come first, and win a tie.
CAMERAS = ["RDF", "RUB", "RUF", "FRU", "FLU", "RFU"]
CAMERAS += [
    c for order in permutations(("RL", "FB", "UD")) for axes in product(*order) if (c := "".join(axes)) not in CAMERAS
]
# No picture shows which way is north, so the first level axis is always our x.
WORLDS = ("RFU", "RBU", "RUB", "RUF", "RDF", "RDB", "RFD", "RBD", "URF", "URB", "DRF", "DRB")
DIRECTIONS = ("camera_to_world", "world_to_camera")
UP_MARGIN = 0.3
NEAREST_ROW_S = 0.1


@dataclass(frozen=True)
class Guess:
    toml: str
    is_sound: bool  # the audit by it found no error


def guess_layout(source: str, layout: str, settings: Settings) -> Guess:
    draft = draft_mapping(Folder.listed(Storage(settings.storage).locate(source)))
    _drop_invalid(draft)
    trial, keys = _Trial(draft, layout, settings), draft.keys
    if "pose" in keys:
        reading = trial.best_reading()
        keys["pose"].pop("direction", None)
        keys["pose"] |= reading
    examined = trial.examined()
    if _pair_by_number(keys, examined):
        examined = trial.examined()
    if _geometry(examined).get("cause") == "focal_length" and "fov_x" in keys["intrinsics"]:
        keys["intrinsics"]["fov_y"] = keys["intrinsics"].pop("fov_x")
        if _geometry(upright := trial.examined()).get("cause") == "focal_length":
            keys["intrinsics"]["fov_x"] = keys["intrinsics"].pop("fov_y")
        else:
            examined = upright
    if "pose" in keys:
        _settle_units(draft, _geometry(examined), trial.declared_units())
        examined = trial.examined()
    errors = [finding["message"] for finding in examined.rows("findings") if finding["severity"] == "error"]
    verdicts = [f"{row['stream']} {row['status']}" for row in examined.rows("stream_verdicts")]
    verdicts += [f"geometry {row['status']}" for row in examined.rows("geometry")]
    notes = [
        f"A quick audit of {examined.record.recording.session_id} by this mapping: {', '.join(verdicts)}.",
        *errors[:5],
    ]
    if draft.unused:
        notes.append(f"Not used: {listed(draft.unused)}")
    comments = "".join(f"# {printable(note)}\n" for note in notes)
    return Guess(comments + tomlkit.dumps({"layouts": {layout: _table(keys)}}), not errors)


def _drop_invalid(draft: Draft) -> None:
    """Leave out each part that no mapping may hold, such as events with no time, and say why."""
    while True:
        try:
            Mapping.model_validate(settled(draft.keys))
            return
        except ValidationError as error:
            place, cause = error.errors()[0]["loc"], error.errors()[0]["msg"]
        key = str(place[0]) if place else "picture"
        if key == "picture":
            raise UsageError(f"{draft.root.location.uri}: no mapping can name its picture ({cause})")
        part = draft.keys[key].pop(place[1]) if isinstance(draft.keys[key], list) else draft.keys.pop(key)
        draft.unused.insert(0, f"{part.get('path', key)} as {key} ({cause.removeprefix('Value error, ')})")


def _pair_by_number(keys: Keys, examined: InMemorySteps) -> bool:
    """Drop each `first_frame` that was a guess, and with which its stream lags. Return whether there was one."""
    lagging = [row["stream"] for row in examined.rows("stream_verdicts") if row["lag_frames"]]
    paths = {keys[stream]["path"] for stream in ("depth", "pose") if stream in lagging}
    sections = (each for each in keys.values() if isinstance(each, dict) and each.get("path") in paths)
    wrong = [section for section in sections if isinstance(section.get("first_frame"), Unsure)]
    for section in wrong:
        del section["first_frame"]
    return bool(wrong)


def _geometry(examined: InMemorySteps) -> dict[str, Any]:
    return next(iter(examined.rows("geometry")), {})


class _Trial:
    """One recording, read by the draft as it stands. It is decoded again only when its depth is read otherwise."""

    def __init__(self, draft: Draft, layout: str, settings: Settings) -> None:
        self.draft, self.layout, self.settings = draft, layout, settings
        self._last: InMemorySteps | None = None

    def examined(self) -> InMemorySteps:
        mapping = Mapping.model_validate(settled(self.draft.keys))
        found = (each for each in find(self.layout, mapping, self.draft.root, {}) if isinstance(each, RecordingInfo))
        if not (recording := next((each for each in found if each.anchor.lower() == self.draft.name.lower()), None)):
            raise UsageError(f"{self.draft.root.location.uri}: its names follow no pattern that the guess can tell")
        own = SessionSettings(title=recording.session_id, audit=self.settings.audit, mapping=mapping)
        steps = InMemorySteps(SessionRecord(recording=recording, settings=own, model="", quick=True), self.settings)
        last = self._last.record.recording if self._last else None
        if self._last and last and (last.depth_values, last.files) == (recording.depth_values, recording.files):
            steps.made[EVIDENCE] = self._last[EVIDENCE]
        self._last = steps
        return steps

    def _session(self, steps: InMemorySteps) -> Session:
        files = LogFiles(self.draft.root.location, steps.record.recording, {}, TitleSettings())
        assert steps.record.settings.mapping
        return Session(steps.record.settings.mapping, files, stored_clock(steps[EVIDENCE]))

    def declared_units(self) -> float | None:
        session = self._session(self.examined())
        with suppress(ContentError):  # The audit will say why.
            return session.positive(
                "pose.units_per_metre", session.mapping.pose and session.mapping.pose.units_per_metre
            )
        return None

    def best_reading(self) -> Keys:
        """Every reading of the pose is held against the tracks by its epipolar error."""
        steps = self.examined()
        session, scan = self._session(steps), steps[EVIDENCE]
        pose, clock, evidence = session.mapping.pose, session.clock, scanned_evidence(scan.tables)
        assert pose
        try:
            rows = session.rows(pose, pose_fields(pose), may_skip=True) if clock.frames > 1 else None
            lens = read_lens(session, session.mapping.intrinsics)[0] if rows and session.mapping.intrinsics else None
        except ContentError:  # the audit will say why
            rows = None
        doubted = ("order", "direction", "camera", "world")
        untried = {key: Unsure(getattr(pose, key), "the pixels could not tell") for key in doubted}
        if not rows:
            return untried
        timeline = Timeline(clock.frames, scan.facts["evidence_fps"], Options())
        tracks, picture = (
            Tracks.read(evidence["tracks"], timeline.blocks, timeline.fps),
            PictureMotion.read(evidence["picture"], timeline),
        )
        pairs = Pairs.of(tracks, np.zeros(timeline.blocks, int), picture.is_clear, timeline.options).with_depth(False)

        rows = rows.take(np.flatnonzero(np.isfinite(as_logged(rows, pose)[0]).all(axis=(1, 2))))
        shown_s = clock.time_of(pairs.frames)
        closest = nearest(rows.times_s, shown_s)
        is_logged = (np.abs(rows.times_s[closest] - shown_s) < NEAREST_ROW_S).all(axis=1) if rows else False
        blocks = np.flatnonzero(is_logged & (pairs.flow > 0) & pairs.is_clear)
        if len(blocks) < Options.min_blocks:
            return untried
        blocks = blocks[:: 1 + len(blocks) // (Options.sample_blocks // 3)]
        (width, height), (across, down) = clock.picture_size, np.divide(TRACK_SIZE, clock.picture_size)
        lens = lens or Intrinsics(
            fx=width / 2, fy=width / 2 * session.files.picture.pixel_aspect, cx=width / 2, cy=height / 2
        )
        camera = Camera((lens.fx * across, lens.fy * down), (lens.cx * across, lens.cy * down), None, Correction())
        return _best_of(rows.take(closest[blocks].ravel()), pose, pairs[blocks], camera)


def _best_of(rows: Rows, drafted: Pose, pairs: Pairs, camera: Camera) -> Keys:
    """`rows` has two for each pair."""
    tried = []
    for reading in _rotations(rows, drafted):
        pose = drafted.model_copy(update=reading)
        turns, positions = as_logged(replace(rows, fields=pose_fields(pose)), pose)
        if not np.isfinite(turns).all():
            continue
        mirrors = np.linalg.det(turns[0]) < 0
        for axes, direction in product([pose.camera] if "camera" in reading else CAMERAS, DIRECTIONS):
            keys = reading | {"direction": direction, "camera": axes, "world": _worlds(axes, mirrors)[0]}
            ours = in_our_axes(turns, np.nan_to_num(positions), pose.model_copy(update=keys))
            poses = np.hstack([ours[1], angles_of(ours[0])]).reshape(len(pairs), 1, 2, 6)
            tried.append((float(Sample(pairs, poses).costs(camera).mean()), keys, ours, mirrors))
    tried.sort(key=lambda each: round(each[0], 3))
    least, best, (turns, positions), mirrors = tried[0]
    ties = [keys for cost, keys, *_ in tried if cost - least < np.log(Options.clear_gain)]
    found = dict(best)
    for key in best.keys() - {"world"}:
        if rival := next((keys[key] for keys in ties if keys[key] != best[key]), None):
            found[key] = Unsure(best[key], f"the pixels fit {tomlkit.item(rival).as_string()} about as well")
    found["world"] = _world(turns, positions, best, mirrors, has_named_angles(list(drafted.euler or ["-"])))
    return {key: value for key, value in found.items() if value is not False and value != DIRECTIONS[0]}


def _rotations(rows: Rows, pose: Pose) -> Iterator[Keys]:
    if not pose.euler:
        yield from ({"order": order} for order in (("xyzw", "wxyz") if pose.quaternion else ("rows", "columns")))
        return
    count, is_named = len(pose.euler), has_named_angles(list(pose.euler))
    may_be_radians = np.abs(rows.numbers("euler", count)).max() < 7
    for radians, fields in product(
        (False, True)[: 1 + may_be_radians], [pose.euler] if is_named else permutations(pose.euler)
    ):
        for axes, signs in product(CAMERAS, product(("", "-"), repeat=count)):
            # Yaw turns about the camera's upright axis, pitch about the one across, and roll about its view.
            order = "".join("XYZ"[np.abs(directions(axes)[way]).argmax()] for way in (2, 0, 1)[:count])
            if "U" in axes or axes == "RDF":
                euler = [sign + name for sign, name in zip(signs, fields, strict=True)]
                yield {"euler": euler, "order": order, "radians": radians, "camera": axes}
        if not is_named:  # or each turns about the axis of its place
            order = "".join("XYZ"[pose.euler.index(name)] for name in fields)
            yield from ({"euler": list(fields), "order": order, "radians": radians, "camera": axes} for axes in CAMERAS)


def _worlds(camera: str, mirrors: bool) -> list[str]:
    return [world for world in WORLDS if (np.linalg.det(directions(world) @ directions(camera)) < 0) == mirrors]


def _world(turns: np.ndarray, positions: np.ndarray, reading: Keys, mirrors: bool, is_yaw_named: bool) -> str | Unsure:
    """A camera is mostly upright, its right-hand axis stays level, and it travels least in height."""
    worlds, logged = _worlds(reading["camera"], mirrors), directions(reading["world"])
    right, up = turns[..., 0] @ logged, turns[..., 2] @ logged
    travel = (positions @ logged).std(axis=0)
    ups = np.array([directions(world)[2] for world in worlds])
    scores = ups @ up.mean(axis=0) - np.abs(ups) @ (np.abs(right).mean(axis=0) + travel / max(travel.sum(), 1e-9))
    if is_yaw_named:
        scores += 2 * np.abs(ups[:, "XYZ".index(reading["order"][0])])
    second, first = np.argsort(scores)[-2:]
    is_sure = scores[first] - scores[second] > UP_MARGIN
    return worlds[first] if is_sure else Unsure(worlds[first], f'which way is up? It may be "{worlds[second]}"')


def _settle_units(draft: Draft, geometry: dict[str, Any], declared: float | None) -> None:
    """The pixels give the ratio of the depth's unit to the pose's. Of the usual pairs, the likeliest size decides."""
    pose, depth = draft.keys["pose"], draft.keys.get("depth")
    if not (depth and draft.usual_depth and (factor := geometry.get("depth_scale"))):
        if not declared and ("position" in pose or "matrix" in pose):
            pose["units_per_metre"] = Unsure(None, "nothing measured it, so speeds will not be in metres")
        return
    key = "planes" if "planes" in depth else "scale"  # The distances of a z-buffer grow with its near plane.
    is_inverse, drafted, usual = geometry["cause"] == "depth_inverse", settled(depth[key]), draft.usual_depth
    distance = (declared or 1) * factor * (1 / usual if is_inverse else usual)  # in the pose's units
    units_tried = [declared] if declared else UNITS.values()
    choices = sorted(units_tried, key=lambda units: abs(np.log(distance / units / USUAL_DEPTH_M)))

    def measured(units: float) -> float:
        in_metres = factor * (declared or 1) / units
        return float(drafted / in_metres if is_inverse else drafted * in_metres)

    pairs = product(choices, (*DEPTH_UNITS, 1 / 65535) if key == "scale" else ())
    units, scale = next(
        ((units, unit) for units, unit in pairs if abs(np.log(measured(units) / unit)) < np.log(Options.scale_within)),
        (choices[0], Unsure(float(f"{measured(choices[0]):.3g}"), "measured against the pose; it is no usual unit")),
    )
    del depth["metric"]
    depth |= {key: scale} | ({"curve": "inverse"} if is_inverse else {})
    if not declared:
        pose["units_per_metre"] = Unsure(
            units, f"it agrees with the depth, and puts the scene {distance / units:.2g} m away"
        )


def _table(keys: Keys) -> Any:
    table = tomlkit.table()
    for key, given in sorted(keys.items(), key=lambda item: _is_section(*item)):
        value = settled(given)
        if _is_section(key, given):
            table[key] = _table(given) if isinstance(given, dict) else tomlkit.items.AoT(list(map(_table, given)))
        elif value is None:
            table.add(tomlkit.comment(f"unsure: {key}: {given.why}"))
        elif value != {}:
            item = tomlkit.item(_inline(value[0] if isinstance(value, list) and not value[1:] else value))
            table[key] = item.comment(f"unsure: {printable(given.why)}") if isinstance(given, Unsure) else item
    return table


def _is_section(key: str, given: Any) -> bool:
    return key in ("picture", "depth", "pose", "intrinsics", "input") and isinstance(given, dict | list)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table
