"""When two titles are one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def folded(name: str) -> str:
    """The form in which two spellings of one name compare equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def usual_spellings(titles: Iterable[str]) -> dict[str, str]:
    """For each spelling, the one that most sessions of its title have. In a tie, mixed case wins."""
    counts = Counter(titles)
    usual: dict[str, str] = {}
    for title in sorted(counts, key=lambda title: (-counts[title], title.isupper() or title.islower(), title)):
        usual.setdefault(folded(title), unicodedata.normalize("NFC", title))
    return {title: usual[folded(title)] for title in counts}
