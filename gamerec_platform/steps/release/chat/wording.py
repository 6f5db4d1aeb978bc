"""Tell messages from counters and labels, by their words."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

LEAST_LETTERS = 8  # Fewer are a name, a unit or a misreading.
LEAST_SENTENCE = 3  # So many words are more than a label.
SAME_WORDING = 0.6  # Two readings that share this much are of one text, since small letters are often misread.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces, so each character counts as a word.
WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]{{2,}}")
NUMBER = re.compile(r"\b\d+\b")
SPOKEN = re.compile(r"[^:\uff1a]{2,32}[:\uff1a]\s*[^\W\d_]{2}")


def is_spoken(text: str) -> bool:
    """Return whether it has the form of `name: words`."""
    return SPOKEN.match(text) is not None


def is_message(text: str) -> bool:
    """A counter has a number for every word or two, as in `Health 87 Armor 100`."""
    words = WORD.findall(text)
    has_words = len(words) >= 2 and len("".join(words).encode()) >= LEAST_LETTERS
    return is_spoken(text) or (has_words and len(words) > 2 * len(NUMBER.findall(text)))


def is_sentence(text: str) -> bool:
    return is_spoken(text) or len(WORD.findall(text)) >= LEAST_SENTENCE


def count_wordings(texts: Iterable[str]) -> int:
    """Return how many different things these texts say. Numbers, and the part of a text, make no new one."""
    known: list[str] = []
    letters = {"".join(WORD.findall(text.casefold())) for text in texts}
    for text in sorted(letters, key=lambda each: (-len(each), each)):
        if not any(_shared_letters(text, longer) >= SAME_WORDING * len(text) for longer in known):
            known.append(text)
    return len(known)


def _shared_letters(first: str, second: str) -> int:
    """Any two texts share single letters by chance, so only runs of them count."""
    blocks = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks if block.size > 1)
