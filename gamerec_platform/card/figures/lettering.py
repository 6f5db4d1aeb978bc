"""Turns names from the data into labels that fit, and that the fonts can draw."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.font_manager import fontManager, get_font

from gamerec_platform.card.data import CardData
from gamerec_platform.errors import UsageError

OWN_FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"


class Lettering:
    def __init__(self, card: CardData, fonts: Sequence[str]) -> None:
        self._card = card
        self._drawable: set[int] = set()
        self.families: list[str] = []
        self.stand_ins: dict[str, str] = {}
        for path in (str(OWN_FONT), *fonts):
            try:
                font = get_font(path)
                fontManager.addfont(path)
            except (OSError, RuntimeError) as error:
                raise UsageError(f"card.fonts: cannot read {path}: {error}") from error
            self._drawable.update(font.get_charmap())
            self.families.append(font.family_name)

    def name(self, text: str, longest: int = 24) -> str:
        """`text` on one line and cut to length, or a stand-in that the card explains."""
        line = " ".join("".join(" " if unicodedata.category(c) == "Cc" else c for c in text).split())
        if not self._drawable.issuperset(map(ord, line)):
            return self.stand_ins.setdefault(text, f"[name {len(self.stand_ins) + 1}]")
        if len(line) <= longest:
            return line
        tail = longest // 4  # sequels and session ids differ at the end
        return f"{line[: longest - tail - 1].rstrip()}…{line[-tail:].lstrip()}"

    def title(self, title: str, longest: int = 30) -> str:
        """A title after its number."""
        return title if self._card.is_anonymous else f"{self._card.numbers[title]}  {self.name(title, longest)}"
