"""Reads a model's documentation out of the comments in its SQL."""

import re
from collections.abc import Iterator
from itertools import takewhile

FINAL_SELECT = re.compile(r"^select(?: distinct)?\n(.*?)^from ", re.MULTILINE | re.DOTALL)


def description(sql: str) -> str:
    """The comment that opens the file."""
    return " ".join(line[2:].strip() for line in takewhile(lambda line: line.startswith("--"), sql.splitlines()))


def column_comments(sql: str) -> dict[str, str]:
    """The columns of the unindented `select`, each with the comments above and beside it."""
    return dict(_columns(FINAL_SELECT.findall(sql)[-1]))


def columns_of(select_list: str) -> str:
    """A select list that passes on, by name and with their comments, the columns that another one computes."""
    return "\n".join(f"{name}, -- {comment}" for name, comment in _columns(select_list))


def _columns(select_list: str) -> Iterator[tuple[str, str]]:
    code, comment = "", ""
    for line in (*select_list.splitlines(), ","):  # the last column may lack its comma
        line_code, _, line_comment = line.partition("--")
        code, comment = f"{code} {line_code}".strip(), f"{comment} {line_comment.strip()}".strip()
        if code.endswith(",") and code.count("(") == code.count(")"):
            if name := re.search(r"(\w+)\s*,$", code):  # `* exclude (...)` has none
                yield name[1], comment
            code, comment = "", ""
