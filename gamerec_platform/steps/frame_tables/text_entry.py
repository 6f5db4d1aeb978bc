"""The frames in which text is typed. docs/privacy.md has the rules, their error rate, and what they miss."""

import string
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.layouts.keys import is_unplaced
from gamerec_platform.model.columns import flattened, moving_mean, spanned
from gamerec_platform.steps.scenes.activity import View, steering

PUNCTUATION = ("MINUS", "EQUALS", "LBRACKET", "RBRACKET", "BACKSLASH", "SEMICOLON", "APOSTROPHE", "COMMA", "PERIOD")
CHARACTERS = (*string.ascii_uppercase, *string.digits, *PUNCTUATION, "SLASH", *(f"NUMPAD{n}" for n in range(10)))
DELIMITERS = ("ENTER", "GRAVE", "SLASH")  # they open and close a chat or a console
OPENERS, MOVEMENT = (*DELIMITERS, "T", "Y"), ("W", "A", "S", "D")
HELD_WHILE_TYPING = ("SHIFT", "LSHIFT", "RSHIFT", "RALT", "BACKSPACE", "CAPSLOCK")
LONGEST_STROKE_S, LONGEST_PAUSE_S, LONGEST_THOUGHT_S = 0.35, 2.0, 10.0
WITHIN_A_WORD_S, STRANGE_KEYS, STRANGE_WITHIN_S = 0.7, 4, 3.0


def typing_frames(picture: pa.Table, rows: pa.Table, bound: Collection[str], fps: float) -> pa.Array:
    """Null where the keys are not known."""
    frames, names, ends = _strokes(rows)
    hand, rests = steering(rows, fps), View.of(picture, rows, fps).rests
    is_brief = (ends - frames <= max(1, LONGEST_STROKE_S * fps)) | np.isin(names, HELD_WHILE_TYPING)
    is_character, is_delimiter = (
        np.isin(names, [*CHARACTERS, *filter(is_unplaced, np.unique(names))]),
        np.isin(names, DELIMITERS),
    )
    is_free = is_brief & (moving_mean(hand * 1.0, fps / 2)[frames] < 0.5)  # a typist has let go of the mouse
    codes = np.unique(names, return_inverse=True)[1]
    played = np.bincount(codes, ~is_free)[codes]
    is_strange = is_character & is_brief & ~np.isin(names, [*bound, *MOVEMENT])
    is_strange &= (played < 3) | (played < np.bincount(codes)[codes] / 2)
    is_unanswered = is_character & (moving_mean(rests * 1.0, fps / 2)[frames] == 1)

    # A run of strokes ends where the hand goes back to the mouse, holds a key, or pauses.
    gaps, steered = np.diff(frames, prepend=-np.inf) / fps, np.diff(np.cumsum(hand)[frames], prepend=0) / fps
    is_open = np.roll(np.cumsum(is_delimiter & is_free) % 2 == 1, 1)
    breaks = (gaps > np.where(is_open, LONGEST_THOUGHT_S, LONGEST_PAUSE_S)) | (steered > 1 / 2) | ~is_free
    typed = np.zeros(len(frames), bool)
    for run in np.split(np.arange(len(frames)), np.flatnonzero(breaks | np.roll(~is_free, 1))):
        signs, unanswered = run[(is_strange | is_delimiter)[run] & is_free[run]], run[is_unanswered[run]]
        if len(set(names[signs])) >= 3 or (is_delimiter[signs].any() and is_character[run].sum() + len(signs) >= 3):
            typed[_whole_text(signs, run, names, gaps)] = True
        elif len(unanswered) >= 4 and len(set(names[unanswered])) >= 3:
            typed[_whole_text(unanswered, run, names, gaps)] = True
    # With one hand still on the mouse, only the keys that play never uses give it away.
    odd, stretches = np.flatnonzero(is_strange & ~typed), np.cumsum(~is_brief | np.roll(~is_brief, 1))
    for own in (odd[first : first + STRANGE_KEYS] for first in range(len(odd) - STRANGE_KEYS + 1)):
        if np.ptp(frames[own]) <= STRANGE_WITHIN_S * fps and len(set(names[own])) >= STRANGE_KEYS - 1:
            around = np.arange(*np.searchsorted(stretches, stretches[own[[0, -1]]] + (0, 1)))
            typed[_whole_text(own, around, names, gaps)] = True

    typed |= np.asarray(rows["is_unfocused"].fill_null(False))[frames]  # they went to another window
    until = np.where(np.roll(typed, -1) & (np.roll(gaps, -1) <= LONGEST_PAUSE_S), np.roll(frames, -1), 0)
    found = np.zeros(len(rows), bool)
    found[spanned(frames[typed], np.maximum(ends + 1, until)[typed].clip(max=len(rows)))] = True
    return pa.array(found, mask=np.asarray(pc.is_null(rows["keys"])) & ~found)


def _whole_text(signs: np.ndarray, run: np.ndarray, names: np.ndarray, gaps_s: np.ndarray) -> slice:
    """A word may begin or end with keys that play uses too, unless a key opens or closes the text there."""
    first, last = signs[0], signs[-1]
    is_closed = first < last and names[last] == "ENTER"
    is_opened = first < last and names[first] in (OPENERS if is_closed else DELIMITERS)
    while not is_opened and first > run[0] and gaps_s[first] <= WITHIN_A_WORD_S:
        first -= 1
    while not is_closed and last < run[-1] and gaps_s[last + 1] <= WITHIN_A_WORD_S:
        last += 1
    return slice(first, last + 1)


def _strokes(rows: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each press's frame and key, and the frame of its release."""
    (frames, names), (released, up) = flattened(rows["keys_down"]), flattened(rows["keys_up"])
    names, up, ends = np.asarray(names, str), np.asarray(up, str), np.zeros(len(frames), int)
    for name in np.unique(names):
        own = np.append(released[up == name], len(rows) - 1)
        ends[names == name] = own[np.searchsorted(own, frames[names == name])]
    return frames, names, ends
