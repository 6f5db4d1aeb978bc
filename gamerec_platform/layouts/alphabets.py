"""Where the letters of other alphabets lie on a keyboard, for loggers that write the character and not the key."""

from collections.abc import Mapping
from functools import cache

from gamerec_platform.layouts.keys import key_name

_PLACES = "QWERTYUIOPASDFGHJKLZXCVBNM[];',.`"
# Each gives its characters in the order of _PLACES, with a space where it has no single one.
_KEYBOARDS = {
    "Russian": "йцукенгшщзфывапролдячсмитьхъжэбюё",
    "Ukrainian": "йцукенгшщзфівапролдячсмитьхїжєбю",
    "Greek": ";ςερτυθιοπασδφγηξκλζχψωβνμ",
    "Hebrew": "/'קראטוןםפשדגכעיחלךזסבהנמצ  ף תץ",
    "Arabic": "ضصثقفغعهخحشسيبلاتنم",
    "Persian": "ضصثقفغعهخحشسیبلاتنم",
    "Korean": "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ",
}
# Phonetic, Serbian and Bulgarian keyboards have Cyrillic letters elsewhere. These are their W, A, S and D.
_RIVALS = ("васд", "њасд", "уьяа")


@cache
def _keyboards() -> list[dict[str, str]]:
    return [
        {key_name(own): key_name(place) for own, place in zip(row, _PLACES, strict=False) if own != " "}
        for row in _KEYBOARDS.values()
    ]


def key_places(uses: Mapping[str, int]) -> dict[str, str]:
    """Return the key that each name is on, where that is certain. `uses` counts each name in a session.

    Players mostly press W, A, S and D, so the keyboard is the one that has most of the uses there.
    """
    keyboards = _keyboards()
    moves = [[name for name, place in keyboard.items() if place in ("W", "A", "S", "D")] for keyboard in keyboards]
    scores = [
        sum(uses.get(name, 0) for name in own if not name.isascii()) for own in (*moves, *map(str.upper, _RIVALS))
    ]
    if max(scores[len(keyboards) :]) == max(scores):
        return {}
    first, *others = (keyboard for keyboard, score in zip(keyboards, scores, strict=False) if score == max(scores))
    return {name: first[name] for name in uses if name in first and all(o.get(name) == first[name] for o in others)}
