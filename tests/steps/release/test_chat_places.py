"""Which lines make a place, from lines that are given as the reader gives them."""

import numpy as np
import pytest

from gamerec_platform.media.images import blanked
from gamerec_platform.steps.release.chat.places import find_places, share_of
from gamerec_platform.steps.release.chat.reader import Line

TALK = ["Ada: meet me at the bridge", "Brook: no, they hold the tower", "Cy: who has my spare key"]
FEED = ["Ada fell into the lava", "Brook was hit by a rocket", "Cy picked up some armour"]


def line(text, left=0.02, top=0.7, width=0.4):
    return Line((left, top, left + width, top + 0.05), text)


def places_of(*frames, empty=6, near_typing=()):
    return find_places([*frames, *[[]] * empty], np.array(near_typing, int))


def is_covered(places, each):
    return share_of([*places.rectangles, each.box]) == pytest.approx(share_of(places.rectangles), abs=1e-4)


@pytest.mark.parametrize("texts", [TALK, FEED, ["我们在桥上见面吧", "他们守住了那座塔", "谁拿走备用钥匙"]])
@pytest.mark.parametrize("anchor", [0, 0.5, 1])
def test_changing_lines_are_covered_however_they_are_set(texts, anchor):
    widths = (0.2, 0.3, 0.4)
    lines = [line(text, 0.3 + anchor * (0.4 - width), width=width) for text, width in zip(texts, widths, strict=True)]
    places = places_of(*([each] for each in lines))
    assert all(is_covered(places, each) for each in lines) and places.is_whole
    assert share_of(places.rectangles) == pytest.approx(1.25 * 0.4 * 0.05)


def test_one_message_is_enough_if_it_names_its_speaker_or_follows_typing():
    assert is_covered(places_of([line(TALK[0])]), line(TALK[0]))
    twice = [[line(FEED[0])]] * 2
    assert is_covered(places_of(*twice, near_typing=[0, 1]), line(FEED[0]))
    assert places_of(*twice).rectangles == places_of(twice[0], near_typing=[0]).rectangles == ()


@pytest.mark.parametrize(
    "frames",
    [
        [[line(f"Health: {90 - n} Armour: {n}")] for n in range(8)] + [[]] * 8,
        [[line("Objective: reach the old gate")], [line("Objectlve: reach tbe old gate")]] * 4,
        [[line("Keep off the grass", left=0.1 * n, top=0.1 * n)] for n in range(6)] + [[]] * 8,
        [[line(text, top=0.06 * n) for n, text in enumerate(["RESUME GAME", "LEAVE ARENA", "ADD BOTS"])], [], []] * 3,
        [],
    ],
    ids=["a counter", "a label that is misread", "a sign that moves", "a menu", "no frame"],
)
def test_other_text_makes_no_place(frames):
    assert places_of(*frames, empty=0, near_typing=range(len(frames))).rectangles == ()


def test_the_crosshair_stays_even_under_chat():
    places = places_of(*([line(text, left=0.3, top=0.475)] for text in TALK))
    left = blanked(np.ones((360, 640)), places.rectangles)
    assert left[170:190, 310:330].all() and not left[175:185, 200:300].any() and not left[175:185, 342:440].any()


def test_no_chat_that_was_seen_is_given_up_for_room():
    def three_rows(width):
        return [
            [line(TALK[(n + row) % 3], top=0.06 * row, width=width) for row in range(3)] for n in range(len(TALK) * 3)
        ]

    places = places_of(*three_rows(0.6), [line(TALK[0], top=0, width=0.98)])
    assert is_covered(places, line("", top=0.12, width=0.98)) and places.is_whole

    places = places_of(*three_rows(0.75))
    assert share_of(places.rectangles) == pytest.approx(0.14, abs=1e-3)

    places = places_of(*three_rows(0.98), [line(TALK[0], top=0.8)])
    assert not is_covered(places, line("", top=0.8)) and not places.is_whole
