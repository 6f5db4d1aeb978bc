"""Reads a card back as its readers would."""

from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def plain(inline):
    return "".join(child.content for child in inline.children if child.type in ("text", "code_inline"))


def table_rows(markdown):
    """The cells of every row of every table, as they are displayed."""
    rows, in_row = [], False
    for token in PARSER.parse(markdown):
        if token.type in ("tr_open", "tr_close"):
            in_row = token.type == "tr_open"
            rows += [[]] * in_row
        elif in_row and token.type == "inline":
            rows[-1].append(plain(token))
    return rows


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
