"""Prints the page of finding codes: `python -m tests.steps.audit.findings_page > docs/findings.md`."""

import tomllib
from pathlib import Path

from gamerec_platform.model.findings import Code

DOCS = Path(__file__).parents[3] / "docs"
PROSE = tomllib.loads((DOCS / "findings.toml").read_text("utf-8"))
HEADER = "| Code | Severity | Meaning | What to do |\n|---|---|---|---|\n"


def write_page():
    page = PROSE["introduction"]
    for title, group in PROSE["groups"].items():
        page += f"\n## {title}\n\n" + (f"{group['note']}\n\n" if "note" in group else "") + HEADER
        for code in Code:
            if row := group.get(code):
                page += f"| `{code}` | {' or '.join(row['severities'])} | {row['meaning']} | {row['advice']} |\n"
    return page


if __name__ == "__main__":
    print(write_page(), end="")
