"""What a player types in the middle of play: chat, passwords and console commands, at a pace of their own."""

import string

import numpy as np

from tests.recorder3d.hand import RATE

PHRASES = ("wait for me", "sad", "was as dead as dad", "brb 5", "meet at the gate", "gg", "give ammo 100", "noclip")
FRAMES = (("ENTER", "ENTER"), ("ENTER", "ENTER"), ("T", "ENTER"), ("GRAVE", "ENTER"), ("SLASH", "ENTER"), (None, None))


def strokes(rng: np.random.Generator, steps: int) -> list[frozenset[str]]:
    """The keys that are held at each step. With neither an opener nor a closer, the text goes to another window."""
    password = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(6, 14)))
    (opener, closer), pace_s = FRAMES[rng.integers(len(FRAMES))], rng.uniform(0.11, 0.45)
    text = password if rng.random() < 0.5 or not opener else str(rng.choice(PHRASES))
    keys = [{"SPACE" if letter == " " else letter.upper(), *["LSHIFT"] * letter.isupper()} for letter in text]
    keys = [{opener}, *keys[: int(steps / RATE / pace_s / 1.4) - 2], {closer}]
    held = [set() for _ in range(steps)]
    starts_s = 0.2 + np.cumsum(pace_s * rng.uniform(0.7, 1.5, len(keys))) - pace_s
    for names, start_s in zip(keys, starts_s, strict=True):
        for step in held[round(start_s * RATE) : round((start_s + rng.uniform(0.05, 0.1)) * RATE)]:
            step |= names - {None}
    return list(map(frozenset, held))
