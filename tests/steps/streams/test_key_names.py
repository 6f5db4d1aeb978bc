"""Loggers that write what a key types."""

import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.steps.frame_tables.text_entry import typing_frames
from tests.layouts import writers
from tests.layouts.stages import converted


def played(folder, script, toml=""):
    """Each word has a frame: `+w` is a press, and `-w` a release."""
    kinds, words = {"+": "key_down", "-": "key_up"}, script.split(" ")
    events = [writers.obs_event(50 * k + 10, kinds[word[0]], key=word[1:]) for k, word in enumerate(words)]
    return converted(writers.obs(folder, len(words) + 1, events=events), toml)


def held(read):
    return " ".join("null" if keys is None else "+".join(keys) or "." for keys in read["keys"][:-1])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("+w +ctrl_l -\x17 -ctrl_l", "W LCTRL+W LCTRL ."),
        ("+ctrl_l +\x17 -ctrl_l -w", "LCTRL LCTRL+W W ."),
        ("+i +ctrl_l -\t -ctrl_l +\t -\t", "I I+LCTRL LCTRL . TAB ."),
        ("+\t +ctrl_l -\t -ctrl_l", "TAB LCTRL+TAB LCTRL ."),
        ("+1 +w -! -w", "1 1+W W ."),
        ("+1 +! -! +w -w", "1 !+1 . W ."),
        ("+! -1", "! ."),
        ("+LeftShift -Shift", "LSHIFT ."),
        ("+Numpad8 -Up", "NUMPAD8 ."),
        ("+w -∑ +a -a", "W . A ."),
        ("+w +∑ -∑ +w -w", "W W+∑ . W ."),
        ("+w +a -∑ -å +w -w", "W A+W null null null null"),
        ("+w +ö -ö +e -e", "W W+Ö null null null"),
        ("+w +ö -ö -w", "W W+Ö W ."),
        ("+ö +w +w -ö +w -w", "Ö W+Ö W+Ö W W ."),
        ("+w -s +w -w", "W W W ."),
    ],
)
def test_a_release_under_another_name_ends_its_press(tmp_path, script, expected):
    assert held(played(tmp_path, script)) == expected


@pytest.mark.parametrize("letters", ["цфыву", "ЦФІВУ", "ςασδε", "'שדגק", "صشسيث", "صشسیث", "ㅈㅁㄴㅇㄷ"])
def test_letters_of_another_alphabet_are_read_by_their_place(tmp_path, letters):
    toml = "[titles.Keep.bindings]\nW = 'forward'\n"
    read = played(tmp_path, " ".join(f"+{letter} -{letter}" for letter in letters), toml)
    assert (held(read), read["actions"][0], read.faults) == ("W . A . S . D . E .", ["forward"], [])
    assert "by their place" in read.message("keys_renamed")


@pytest.mark.parametrize("letters", ["васд", "њасд", "уьяа", "в", "ไฟหก", "éöß²"])
def test_letters_whose_place_is_not_certain_are_kept_and_mean_nothing(tmp_path, letters):
    read = played(tmp_path, " ".join(f"+{each} -{each}" for each in letters), "[titles.Keep.bindings]\nW = 'forward'")
    assert held(read).casefold() == " ".join(f"{letter} ." for letter in letters).casefold()
    assert (read["keys_mask"][:2], read["actions"][:2], read.faults) == ([None, 0], [None, []], ["unknown_key"])


def test_rows_and_bindings_in_another_alphabet_meet(tmp_path):
    rows = [{"keys": keys} for keys in (["ц"], ["ц", "ф"], [])]
    read = converted(writers.clip(tmp_path, rows, meta={"bindings": {"ц": "forward", "ф": "left"}}))
    assert (read["keys"], read["actions"][1]) == ([["W"], ["A", "W"], []], ["forward", "left"])


@pytest.mark.parametrize("seed", range(5))
def test_what_is_typed_gives_the_same_keys_as_their_codes(tmp_path, seed):
    down, plain, typed = set(), [], []
    for key in np.random.default_rng(seed).choice([*"wwasdi", "ctrl_l"], 60).tolist():
        down ^= {key}
        edge = "+" if key in down else "-"
        plain.append(edge + key)
        if len(key) == 1:
            key = chr(ord(key) - 96) if "ctrl_l" in down else key.translate(str.maketrans("wasdi", "цфывш"))
        typed.append(edge + key)
    assert played(tmp_path / "a", " ".join(typed))["keys"] == played(tmp_path / "b", " ".join(plain))["keys"]


def test_text_in_letters_of_unknown_place_is_found_as_typing(tmp_path):
    rows = [{"keys": keys} for letter in "สวดทกคน" for keys in ([letter], [], [])]
    frames = converted(writers.clip(tmp_path, [*[{}] * 5, *rows, *[{}] * 5])).tables["frames"]
    is_typing = typing_frames(pa.table({}), frames, (), writers.FPS).to_pylist()
    assert all(is_typing[5:24]) and not any(is_typing[:5])
