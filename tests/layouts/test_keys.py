import pytest

from gamerec_platform.layouts.keys import button_name, is_known, key_name, virtual_key_name
from gamerec_platform.steps.frame_tables.step import MASK_KEYS

SPELLINGS = {
    "W": ["w", "KeyW", "key.keyboard.w", "VK_W", "\uff57", "'w'", "\x17", r"'\x17'"],
    "L": ["\x0c"],
    "BACKSLASH": ["\\", r"'\\'", "\x1c"],
    "APOSTROPHE": ["'", '"\'"'],
    "1": ["1", "1.0", "Digit1", "Alpha1"],
    "SPACE": ["Space", " ", "Key.space", "spacebar"],
    "LSHIFT": ["LShift", "shift_l", "LeftShift", "ShiftLeft", "left shift", "key.keyboard.left.shift"],
    "LCTRL": ["LeftControl", "ctrl_l", "VK_LCONTROL", "key.keyboard.left.control"],
    "RALT": ["alt_gr", "RightOption", "RMENU"],
    "CTRL": ["Control", "ctrl"],
    "ARROWLEFT": ["Left", "ArrowLeft", "key.keyboard.left"],
    "NUMPAD5": ["key.keyboard.keypad.5", "Numpad5"],
    "MINUS": ["-", "key.keyboard.minus"],
    "PERIOD": [".", "OemPeriod"],
    "F1": ["f1"],
    "LEFT": ["LBUTTON", "LeftButton", "MouseLeft"],
}


@pytest.mark.parametrize(("name", "spellings"), SPELLINGS.items(), ids=SPELLINGS)
def test_every_spelling_gives_one_name(name, spellings):
    assert {key_name(spelling) for spelling in spellings} == {name}


def test_among_buttons_left_is_the_mouse():
    assert [*map(button_name, ("Left", "RBUTTON", "middle", "Button4", "x2"))] == [
        "LEFT",
        "RIGHT",
        "MIDDLE",
        "X1",
        "X2",
    ]


def test_virtual_key_codes_name_keys_and_buttons():
    codes = ("1", "17", "32", "87.0", "112", "162", "255")
    assert [*map(virtual_key_name, codes)] == ["LEFT", "CTRL", "SPACE", "W", "F1", "LCTRL", "VK255"]


def test_the_mask_has_a_bit_for_each_of_its_keys():
    assert len(set(MASK_KEYS)) == len(MASK_KEYS) == 64
    assert all(map(is_known, MASK_KEYS))
