"""What a log's fields mean, by their names and their values. Each function gives keys of a mapping."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gamerec_platform.guessing.peek import Peek, words
from gamerec_platform.layouts.keys import BUTTONS, PAD_BUTTONS, button_name, is_known, key_name, pad_name
from gamerec_platform.model.mapping import ROW

Keys = dict[str, Any]
UNITS = {"m": 1, "cm": 100, "mm": 1000}
MOST_TYPES = 40
ABBREVIATIONS = {"kd": "key_down", "ku": "key_up", "mm": "move", "mw": "wheel"}
ABBREVIATIONS |= {"bd": "button_down", "bu": "button_up", "md": "button_down", "mu": "button_up"}
_UNIT = r"(?:_(m|cm|mm|deg|degrees|rad|radians|px))?"
_ANGLES = (f"(yaw|heading){_UNIT}", f"pitch{_UNIT}", f"(roll|bank){_UNIT}")
_LENS = ("fx", "fy", "cx", "cy", "width", "height")
_ELSE = r"vel|speed|acc|force|target|enemy|aim|scale|colou?r"  # vectors that are no camera's


class Unsure(NamedTuple):
    """A value of which the draft says why it may be wrong. None leaves the key out."""

    value: Any
    why: str


class Vector(NamedTuple):
    stem: str
    fields: list[str]
    values: np.ndarray  # whole rows only

    @property
    def items(self) -> list[str]:
        """One field for each number."""
        if self.fields[1:]:
            return self.fields
        name, first = re.fullmatch(r"(.*?)(?:\[(\d+):\d+\])?", self.fields[0]).groups("0")  # type: ignore[union-attr]
        return [f"{name}[{int(first) + n}]" for n in range(self.values.shape[1])]


def vectors(log: Peek) -> Iterator[Vector]:
    """Fields that hold lists, and fields that differ only in a last x, y, z, w or number."""

    def whole(stem: str, fields: list[str], values: np.ndarray) -> Vector:
        return Vector(stem, fields, values[np.isfinite(values).all(axis=1)])

    groups = defaultdict[str, list[tuple[str, str]]](list)
    for name, values in log.numbers.items():
        if values.shape[1] > 1:
            yield whole(words(name), [name], values)
        elif parts := re.fullmatch(rf"(.*?)_?([xyzw]|\d+(?:_\d)?){_UNIT}", words(name)):
            groups[f"{parts[1]}_{parts[3] or ''}".strip("_")].append((parts[2], name))
    for stem, members in groups.items():
        fields = [name for _, name in sorted(members, key=lambda member: "xyzw".find(member[0]))]
        if fields[1:]:
            yield whole(stem, fields, np.hstack([log.numbers[name] for name in fields]))


def _rotation(vector: Vector) -> Keys:
    values = vector.values[vector.values.any(axis=1)]
    if not (values % 1).any():
        return {}
    if values.shape[1] == 4 and np.median(np.abs(np.linalg.norm(values, axis=1) - 1)) < 0.002:
        return {"quaternion": vector.fields, "order": "xyzw"}
    if shape := {9: (3, 3), 12: (3, 4), 16: (4, 4)}.get(values.shape[1]):
        for order, matrix in (("rows", values.reshape(-1, *shape)), ("columns", values.reshape(-1, *shape[::-1]).mT)):
            turn = matrix[:, :3, :3]
            if np.median(np.abs(turn @ turn.mT - np.eye(3)).max(axis=(1, 2))) < 0.02 and not matrix[:, 3:, :3].any():
                return {"matrix": vector.fields, "order": order, "has_position": shape[1] == 4}
    return {}


def _bare_pose(row: Vector) -> Keys:
    """The position stands just before the rotation, or just after it. A first column may be the time."""
    width = row.values.shape[1]

    def part(start: int, size: int) -> Vector:
        return Vector("", [f"{ROW}[{start}:{start + size}]"], row.values[:, start : start + size])

    for size, start in [(n, at) for n in (16, 12, 9, 4) for at in range(width - n, -1, -1)]:
        if found := _rotation(part(start, size)):
            beside = [at for at in (start - 3, start + size) if 0 <= at <= width - 3]
            is_whole = found.pop("has_position", False)
            return found | ({"position": part(beside[0], 3).fields} if beside and not is_whole else {})
    if width in (6, 7):
        position = Unsure(part(width - 6, 3).fields, "the rows have no names")
        return {"euler": part(width - 3, 3).items, "order": "ZYX", "position": position}
    return {}


def pose_keys(log: Peek) -> Keys:
    """The axes are what such files usually have, until the pixels have been asked."""
    if not (found := _pose_fields(log)):
        return {}
    found |= {"camera": "RUB" if log.named("transform_matrix") else "RDF", "world": "RFU"}
    if log.names_images and found.get("quaternion") == [f"{ROW}[1:5]"]:  # as COLMAP has them
        found |= {"order": "wxyz", "direction": "world_to_camera", "world": "RDF"}
    return found


def _pose_fields(log: Peek) -> Keys:
    own = [each for each in vectors(log) if len(each.values) and not re.search(_ELSE, each.stem)]
    own.sort(key=lambda each: not re.search("cam|eye|view", each.stem))
    if [each.fields for each in own] == [[ROW]]:
        return _bare_pose(own[0])
    triples = [each for each in own if each.values.shape[1] == 3]
    angles = [each for each in triples if re.search(r"rot|euler|ang|orient|^r$|rpy|ypr", each.stem)]
    named = [sorted(log.scalars(angle), key=lambda name: "cam" not in words(name)) for angle in _ANGLES]
    found = next(filter(None, map(_rotation, own)), {})
    if not found and named[0]:
        fields = [names[0] for names in named[: 2 + bool(named[1])] if names]
        found = {"euler": fields, "order": "ZYX"[: len(fields)]}
    elif not found and angles:
        found = {"euler": angles[0].items, "order": "ZYX"}
    places = [each for each in triples if not any(each is other for other in angles)]
    places.sort(key=lambda each: not re.search(r"cam|eye|pos|loc|trans|^[pt]?(_?[cm]?m)?$", each.stem))
    if found and places and not found.get("has_position"):
        found["position"] = places[0].fields
        if unit := UNITS.get(places[0].stem.rpartition("_")[2]):
            found["units_per_metre"] = unit
    found.pop("has_position", None)
    return found


def has_named_angles(fields: list[str]) -> bool:
    return bool(re.fullmatch(f"(.*_)?{_ANGLES[0]}", words(fields[0])))


def lens_fields(log: Peek) -> dict[str, str]:
    patterns = {
        "fx": "fx|fl?_x|focal(_length)?s?(_x)?(_px)?",
        "fy": "fy|fl?_y|focal(_length)?_y",
        "cx": "cx|c_x|ppx",
        "cy": "cy|c_y|ppy",
        "fov_y": f"(vfov|fov_?(y|v|vertical)|(v|vertical)_fov){_UNIT}",
        "fov_x": f"(h?fov|field_of_view|fov_?(x|h|horizontal)|camera_angle_x){_UNIT}",
    }
    found = {key: names[0] for key, pattern in patterns.items() if (names := log.scalars(pattern))}
    for name, values in log.numbers.items():
        if places := _lens_places(name, values[0]):
            return {key: f"{name}[{at}]" for key, at in zip(_LENS, places, strict=False)}
    for centre, side, pattern in (("cx", "width", "w|width"), ("cy", "height", "h|height")):
        for name in log.scalars(pattern) if centre in found and log.count == 1 else ():
            if abs(2 * log.numbers[found[centre]][0, 0] - log.numbers[name][0, 0]) < log.numbers[name][0, 0] / 10:
                found.setdefault(side, name)  # The lens may be that of larger images than were delivered.
    focal = next((key for key in ("fx", "fy", "fov_y", "fov_x") if key in found), "")
    return {key: name for key, name in found.items() if focal and (key == focal or "fov" not in key)}


def _lens_places(name: str, values: np.ndarray) -> tuple[int, ...]:
    """Return where a camera matrix, a projection matrix or a camera of COLMAP's holds the values of `_LENS`."""
    if len(values) in (9, 12) and values[0] > 2:
        width = len(values) // 3
        if (values[[1, width, 2 * width, 2 * width + 1, 2 * width + 2]] == (0, 0, 0, 0, 1)).all():
            return 0, width + 1, 2, width + 2
    if re.fullmatch("PINHOLE|(FULL_)?OPENCV", name) and len(values) >= 6:
        return 2, 3, 4, 5, 0, 1
    return (2, 2, 3, 4, 0, 1) if re.fullmatch("SIMPLE_PINHOLE|(SIMPLE_)?RADIAL", name) and len(values) >= 5 else ()


def _event_type(spelled: str) -> str:
    word = ABBREVIATIONS.get(words(spelled), words(spelled))
    edge = "_up" if re.search("up$|releas|break", word) else "_down" if re.search("down$|press|make", word) else ""
    for pattern, kind in (
        ("axis|stick|trigger|analog", "pad_axis"),
        ("pad|joy|controller", f"pad{edge}"),
        ("scroll|wheel", "scroll"),
        ("move|motion|delta|look|^mouse$", "mouse_move"),
        ("mouse|button|click|btn", f"button{edge}"),
        ("key|kb|^(up|down|press(ed)?|released?)$", f"key{edge}"),
    ):
        if re.search(pattern, word):
            return kind
    return "ignore"


def _event_keys(log: Peek) -> Keys:
    found: Keys = {}
    for name in log.named("type|event|kind|action|msg|message|op|what|device|ev"):
        types = {text: _event_type(text) for text in log.texts(name)}
        if len(types) <= MOST_TYPES and {*types.values()} - {"ignore"}:
            others = {text: kind for text, kind in types.items() if text.lower() != kind}
            is_sure = "ignore" not in types.values()
            found = {"type": name, "types": others if is_sure else Unsure(others, "are the ignored ones no input?")}
            break
    keys = [name for name in log.named("key|button|btn|code|name|control|axis|vk|keycode") if log.texts(name)]
    values = log.scalars("value|val|state|pressed|down|held|amount")
    if not keys or not (found or values):
        return found
    found |= {"key": keys} | ({"value": values[0]} if values else {})
    if all(text.isdigit() for text in log.texts(keys[0])) and max(map(len, log.texts(keys[0]))) > 1:
        found["virtual_keys"] = Unsure(True, "the keys are numbers; other codes than Windows' need `names`")
    return found


def _held(log: Peek) -> dict[str, str]:
    found, is_gamepads = {}, log.named("south|dpad_?up")
    for name, values in log.numbers.items():
        if values.shape[1] == 1 and np.isin(values[np.isfinite(values)], (0, 1)).all():
            word = re.sub(
                r"^(is_|keys?_|keyboard_|input_)+|_(down|held|pressed)$(?<!pad_down)(?<!arrow_down)", "", words(name)
            )
            is_pad = (is_gamepads or re.match("(game)?pad|btn|button", word)) and pad_name(word) in PAD_BUTTONS
            if is_known(key := pad_name(word) if is_pad else key_name(word)) and not re.search("STICK|TRIGGER", key):
                found["MOUSE" + key if key in BUTTONS else key] = name
    return found


def _state_keys(log: Peek, taken: set[str]) -> Keys:
    found: Keys = {}
    for name in log.named("keys|keyboard|held|pressed|buttons|keys_(held|pressed|down)"):
        if name not in log.numbers or not all(text.isdigit() for text in log.texts(name)):
            names = [part for text in log.texts(name) for part in re.findall(r"\w+", text)]
            is_mouse = "pad" not in words(name) and all(button_name(part) in BUTTONS for part in names)
            found.setdefault("keys" if "button" not in words(name) else "buttons" if is_mouse else "pad_buttons", name)
    held = {key: name for key, name in _held(log).items() if name not in taken}
    return found | ({"held": held} if held else {})


def input_keys(log: Peek, taken: set[str]) -> Keys:
    """`taken` are the fields that have another meaning."""
    found = _event_keys(log) or _state_keys(log, taken)
    for stem, fields, values in (each for each in vectors(log) if each.values.shape[1] == 2 and len(each.values)):
        side = re.fullmatch(r"(?:.*_)?(?:j_|stick_?|thumb_?)?(l|r)(?:eft|ight|s)?(?:_?(?:stick|thumb|joy))?", stem)
        if side and not taken & {*fields}:
            key = "left_stick" if side[1] == "l" else "right_stick"
            fields = [f"-{name}" if re.search("(left|right)y$", words(name)) else name for name in fields]  # SDL's
            found[key] = Unsure(fields, 'up must be positive: else write "-" before y')
            if (top := np.abs(values).max()) > 1.5:
                found["stick_range"] = max(found.get("stick_range", 0), 128 if top <= 128 else 32768)
        elif re.search("mouse|look|delta|rel|move|^m?d?$", stem) and (values < 0).any() and not taken & {*fields}:
            found.setdefault("mouse", fields)
    triggers = [
        *log.scalars("lt|l2|left_trigger|trigger_l(eft)?")[:1],
        *log.scalars("rt|r2|right_trigger|trigger_r(ight)?")[:1],
    ]
    if triggers[1:]:
        top = max(np.nanmax(log.numbers[name]) for name in triggers)
        found |= {"triggers": triggers} | ({"trigger_range": 255 if top <= 255 else 1023} if top > 1.5 else {})
    return found | ({"scroll": names[0]} if (names := log.scalars("(scroll|wheel)(_d?y|_delta)?")) else {})
