"""Make text safe to put in Markdown. `Markup` marks what already is."""

import re
from typing import Any

from markupsafe import Markup

from gamerec_platform.model.wording import NULL

SYNTAX = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])")  # an underscore within a word is harmless
BLOCK_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=](?:[-= ]|$)))")
URL = re.compile(r"(https?://[^\s<>]*[^\s<>.,;:)])")


def escaped(value: Any) -> Markup:
    """One line that reads as `value` does, in a paragraph, a heading, a list or a table cell."""
    if isinstance(value, Markup):
        return value
    line = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", NULL if value is None else str(value)).split())
    return Markup(BLOCK_MARK.sub(r"\1\\", SYNTAX.sub(r"\\\g<0>", line), count=1))


def paragraphs(text: str) -> Markup:
    """Plain text with its paragraphs kept, and its web addresses as links."""
    blocks = (
        "".join(f"<{part}>" if index % 2 else _with_spaces(part) for index, part in enumerate(URL.split(block))).strip()
        for block in re.split(r"\n\s*\n", text.strip())
    )
    return Markup("\n\n".join(blocks))


def code_block(text: str) -> Markup:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return Markup(f"{fence}\n{text.strip()}\n{fence}")


def _with_spaces(text: str) -> str:
    return f"{' ' * text[:1].isspace()}{escaped(text)}{' ' * text[-1:].isspace()}"
