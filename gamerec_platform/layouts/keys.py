"""One name for every key, button and part of a gamepad, whatever a recorder calls it; and a supplier's bindings."""

import re
import string
import unicodedata
from collections import defaultdict
from functools import lru_cache
from typing import Any

from gamerec_platform.model.columns import PUSHES
from gamerec_platform.model.errors import ContentError
from gamerec_platform.model.schemas import PAD_AXES

BUTTONS = ("LEFT", "RIGHT", "MIDDLE", "X1", "X2")
FIRST_PUNCTUATION_CODE = 186

# Each key, with its Windows virtual-key code and the other spellings in use (in upper case, without separators).
_KEYS: dict[str, tuple[int | None, str]] = {
    **{letter: (ord(letter), f"KEY{letter}") for letter in string.ascii_uppercase},
    **{digit: (ord(digit), f"DIGIT{digit} ALPHA{digit} KEY{digit} D{digit}") for digit in string.digits},
    **{f"F{n}": (111 + n, "") for n in range(1, 25)},
    **{f"NUMPAD{n}": (96 + n, f"KEYPAD{n} KP{n} NUM{n}") for n in range(10)},
    "BACKSPACE": (8, "BACK"),
    "TAB": (9, ""),
    "ENTER": (13, "RETURN NUMPADENTER KEYPADENTER"),
    "SHIFT": (16, ""),
    "CTRL": (17, "CONTROL"),
    "ALT": (18, "OPTION"),
    "WIN": (None, "CMD COMMAND META SUPER WINDOWS"),
    "FN": (None, "FUNCTION"),
    "PAUSE": (19, ""),
    "CAPSLOCK": (20, "CAPITAL CAPS"),
    "ESC": (27, "ESCAPE"),
    "SPACE": (32, "SPACEBAR"),
    "PAGEUP": (33, "PRIOR PGUP"),
    "PAGEDOWN": (34, "NEXT PGDN"),
    "END": (35, ""),
    "HOME": (36, ""),
    "ARROWLEFT": (37, "LEFT LEFTARROW"),
    "ARROWUP": (38, "UP UPARROW"),
    "ARROWRIGHT": (39, "RIGHT RIGHTARROW"),
    "ARROWDOWN": (40, "DOWN DOWNARROW"),
    "PRINTSCREEN": (44, "SNAPSHOT"),
    "INSERT": (45, "INS"),
    "DELETE": (46, "DEL"),
    "LWIN": (91, ""),
    "RWIN": (92, ""),
    "MENU": (93, "APPS CONTEXTMENU"),
    "NUMPADMULTIPLY": (106, "MULTIPLY KEYPADMULTIPLY"),
    "NUMPADADD": (107, "ADD KEYPADADD"),
    "NUMPADSUBTRACT": (109, "SUBTRACT KEYPADSUBTRACT"),
    "NUMPADDECIMAL": (110, "DECIMAL KEYPADDECIMAL"),
    "NUMPADDIVIDE": (111, "DIVIDE KEYPADDIVIDE"),
    "NUMLOCK": (144, ""),
    "SCROLLLOCK": (145, "SCROLL"),
    "LSHIFT": (160, ""),
    "RSHIFT": (161, ""),
    "LCTRL": (162, ""),
    "RCTRL": (163, ""),
    "LALT": (164, "LMENU"),
    "RALT": (165, "RMENU ALTGR"),
    "SEMICOLON": (186, "; OEM1"),
    "EQUALS": (187, "= EQUAL OEMPLUS"),
    "COMMA": (188, ", OEMCOMMA"),
    "MINUS": (189, "- HYPHEN OEMMINUS"),
    "PERIOD": (190, ". DOT OEMPERIOD"),
    "SLASH": (191, "/ OEM2"),
    "GRAVE": (192, "` GRAVEACCENT BACKQUOTE BACKTICK TILDE OEM3"),
    "LBRACKET": (219, "[ LEFTBRACKET BRACKETLEFT OEM4"),
    "BACKSLASH": (220, r"\ \\ OEM5"),
    "RBRACKET": (221, "] RIGHTBRACKET BRACKETRIGHT OEM6"),
    "APOSTROPHE": (222, "' QUOTE OEM7"),
}
CHARACTER_KEYS = tuple(
    name for name, (code, _) in _KEYS.items() if len(name) == 1 or (code or 0) >= FIRST_PUNCTUATION_CODE
)
# With Ctrl, a letter types a control code. These codes are also keys of their own: each has that key, and the letter.
CONTROL_KEYS = {"\b": ("BACKSPACE", "H"), "\t": ("TAB", "I"), "\n": ("ENTER", "J"), "\r": ("ENTER", "M")}
CONTROL_KEYS["\x1b"] = ("ESC", "LBRACKET")
_BUTTONS = {
    "LEFT": (1, "LBUTTON LEFTBUTTON MOUSELEFT LEFTMOUSE LEFTMOUSEBUTTON LEFTCLICK LMB MOUSE1 BUTTON1 BUTTONLEFT"),
    "RIGHT": (
        2,
        "RBUTTON RIGHTBUTTON MOUSERIGHT RIGHTMOUSE RIGHTMOUSEBUTTON RIGHTCLICK RMB MOUSE2 BUTTON2 BUTTONRIGHT",
    ),
    "MIDDLE": (4, "MBUTTON MIDDLEBUTTON MOUSEMIDDLE MIDDLEMOUSE MIDDLEMOUSEBUTTON MMB MOUSE3 BUTTON3 BUTTONMIDDLE"),
    "X1": (5, "XBUTTON1 MOUSEX1 MOUSE4 BUTTON4 BUTTONX1"),
    "X2": (6, "XBUTTON2 MOUSEX2 MOUSE5 BUTTON5 BUTTONX2"),
}
_PAD_BUTTONS = {
    "SOUTH": "A CROSS FACEBUTTONBOTTOM",
    "EAST": "B CIRCLE FACEBUTTONRIGHT",
    "WEST": "X SQUARE FACEBUTTONLEFT",
    "NORTH": "Y TRIANGLE FACEBUTTONTOP",
    "LB": "L1 LEFTSHOULDER LEFTBUMPER",
    "RB": "R1 RIGHTSHOULDER RIGHTBUMPER",
    "LS": "L3 LEFTTHUMB LEFTSTICK LEFTTHUMBSTICK THUMBL",
    "RS": "R3 RIGHTTHUMB RIGHTSTICK RIGHTTHUMBSTICK THUMBR",
    "START": "MENU OPTIONS SPECIALRIGHT",
    "SELECT": "BACK VIEW SHARE SPECIALLEFT",
    "GUIDE": "HOME MODE PS",
    **{f"DPAD_{way}": f"DPAD{way} DP{way} {way}" for way in ("UP", "DOWN", "LEFT", "RIGHT")},
}
PAD_BUTTONS = tuple(_PAD_BUTTONS)
_PAD_AXES = {
    **{
        f"{side}_STICK_{axis}": f"{side}STICK{axis} {side}{axis} {side[0]}{axis} {side[0]}S{axis} THUMB{side[0]}{axis}"
        for side in ("LEFT", "RIGHT")
        for axis in "XY"
    },
    **{
        f"{side}_TRIGGER": f"{side}TRIGGER {side}TRIGGER2 {side}TRIGGERAXIS TRIGGER{side} {side[0]}T {side[0]}2"
        for side in ("LEFT", "RIGHT")
    },
}
_PAD_SPELLINGS = {other: name for name, others in (_PAD_BUTTONS | _PAD_AXES).items() for other in others.split()}
_PAD_PREFIX = re.compile(r"^(SDL)?(CONTROLLER|GAMEPAD|JOYPAD|PAD)?(BUTTON|BTN|AXIS)?(?=.)")
PAD_AXIS_NAMES = tuple(map(str.upper, PAD_AXES))


def _spellings() -> dict[str, str]:
    names = {other: name for name, (_, others) in (_KEYS | _BUTTONS).items() for other in others.split()}
    for modifier in ("SHIFT", "CTRL", "ALT", "WIN"):
        for word in (modifier, *_KEYS[modifier][1].split()):
            for side in ("LEFT", "RIGHT"):
                names |= dict.fromkeys((side + word, word + side, side[0] + word, word + side[0]), side[0] + modifier)
    return names | {name.replace("_", ""): name for name in (*_KEYS, *PAD_BUTTONS, *PUSHES)}


_SPELLINGS = _spellings()
_VIRTUAL_KEYS = {code: name for name, (code, _) in (_KEYS | _BUTTONS).items() if code}
_PREFIX = re.compile(r"^(KEY\.KEYBOARD\.|KEY\.|KEYCODE\.|VK_|KEY_)(?=.)")
# A lone character, what is no word, X11's names for letters, and what an input method reports in place of a key.
_NO_PLACE = re.compile(r".$|[^A-Z]|CYRILLIC|GREEK|HEBREW|ARABIC|THAI|DEAD|PROCESS|UNIDENTIFIED|UNKNOWN|VK2(29|31)$")


@lru_cache(1024)
def _bare(spelling: str) -> str:
    name = re.sub(r"""^(['"])(.+)\1$""", r"\2", spelling.strip(" "))  # Python prints a character so.
    name = re.sub(r"^\\x([01][0-9a-fA-F])$", lambda escape: chr(int(escape[1], 16)), name)
    if len(name) == 1 and name < " ":
        return name if name in CONTROL_KEYS else chr(ord(name) + 64)
    if len(name) == 1 and not name.isascii() and unicodedata.east_asian_width(name) != "F":
        return name.upper() if name.upper().lower() == name else name  # Two Greek keys have one capital.
    name = _PREFIX.sub("", unicodedata.normalize("NFKC", name).strip().upper())
    name = re.sub(r"^(\d+)\.0$", r"\1", name)  # a table library may have taken it for a number
    return name if len(name) == 1 else re.sub(r"[\s._-]+", "", name)


def key_name(spelling: str) -> str:
    """A plain "left" is the arrow key. A spelling that can only mean a mouse button gives that button."""
    return "SPACE" if spelling == " " else _SPELLINGS.get(_bare(spelling), _bare(spelling))


def button_name(spelling: str) -> str:
    """A plain "left" is the mouse button."""
    return _bare(spelling) if _bare(spelling) in BUTTONS else key_name(spelling)


def pad_name(spelling: str) -> str:
    """Of a gamepad's button or axis. Letters are an Xbox pad's."""
    name = _PAD_PREFIX.sub("", _bare(spelling))
    return _PAD_SPELLINGS.get(name, name)


def virtual_key_name(code: str) -> str:
    number = re.fullmatch(r"\s*([0-9]{1,20})(\.0)?\s*", code)
    return _VIRTUAL_KEYS.get(int(number[1]), f"VK{number[1]}") if number else key_name(code)


def is_known(name: str) -> bool:
    return name in _KEYS or name in _BUTTONS or name in PAD_BUTTONS or name in PUSHES or name in PAD_AXIS_NAMES


def is_unplaced(name: str) -> bool:
    """Return whether a name says what was typed, or nothing at all, and so may be any key that types a character."""
    return not is_known(name) and bool(_NO_PLACE.match(name))


def read_bindings(document: Any, path: str, by_action: bool = False) -> dict[str, tuple[str, ...]]:
    """Key to actions, from `{key: action or actions}` or, with `by_action`, from `{action: key or keys}`."""
    if not isinstance(document, dict | None):
        raise ContentError(path, "has bindings that are not a JSON object")
    bindings = defaultdict(set)
    for name, others in (document or {}).items():
        for other in others if isinstance(others, list) else [others]:
            if not isinstance(other, str | int | None):
                raise ContentError(path, f"binds {name!r} to {str(other)[:40]}, which is not a name")
            if other is not None and other != "":
                key, action = (other, name) if by_action else (name, other)
                bindings[key_name(str(key))].add(str(action).strip())
    return {key: tuple(sorted(actions)) for key, actions in sorted(bindings.items())}
