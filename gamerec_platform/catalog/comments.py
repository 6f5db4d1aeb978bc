"""Read a SQL model's description, and its columns', from its comments."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

import duckdb

NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def opening_comment(sql: str) -> str:
    """The comment that opens the file."""
    return " ".join(line[2:].strip() for line in takewhile(lambda line: line.startswith("--"), sql.splitlines()))


def column_comments(sql: str) -> dict[str, str]:
    """The columns of the first `select` outside brackets, each with the comments above and beside it."""
    columns: list[tuple[list[str], list[str]]] = []
    depth, last, is_beside = 0, "", False
    for token, ends_line in _tokens(sql):
        if token.startswith("--"):
            if columns:
                columns[-2 if is_beside else -1][1].append(token[2:].strip())
        elif depth == 0 and token == "from" and columns and last != "distinct":
            break
        else:
            if depth == 0 and token == ("," if columns else "select"):
                columns.append(([], []))
            elif columns:
                columns[-1][0].append(token)
            depth, last = depth + NESTING.get(token, 0), token
        is_beside = depth == 0 and token == "," and not ends_line
    # `* exclude (...)` has no name, and nor has what follows a trailing comma.
    return {code[-1]: " ".join(comments) for code, comments in columns if code and code[-1].isidentifier()}


def columns_of(select_list: str) -> str:
    """A select list that passes on, by name and with their comments, the columns that another one computes."""
    return "\n".join(f"{name}, -- {comment}" for name, comment in column_comments(f"select {select_list}").items())


def _tokens(sql: str) -> Iterator[tuple[str, bool]]:
    """Each token, and whether it is the last of its line."""
    data = sql.encode()  # DuckDB counts bytes
    for start, end in pairwise([*(start for start, _ in duckdb.tokenize(sql)), len(data)]):
        text = data[start:end].decode()
        yield text.strip(), "\n" in text
