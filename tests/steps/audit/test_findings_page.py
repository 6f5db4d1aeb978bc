import re
from pathlib import Path
from typing import get_args

import gamerec_platform
from gamerec_platform.model.findings import Code, Finding, Severity, findings_in, findings_table
from tests.steps.audit.findings_page import DOCS, PROSE, write_page

RETIRED = {"POSE_MIRRORED"}  # stored homes may hold it


def test_the_page_is_current():
    assert write_page() == (DOCS / "findings.md").read_text("utf-8"), "make docs"


def test_every_code_is_explained_once_and_no_other():
    rows = [(code, row) for group in PROSE["groups"].values() for code, row in group.items() if code != "note"]
    assert [code for code, _ in rows] == list(Code)
    assert {severity for _, row in rows for severity in row["severities"]} == {*get_args(Severity)}


def test_every_code_is_used():
    source = "".join(path.read_text("utf-8") for path in Path(gamerec_platform.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"\bCode\.([A-Z_]+)", source)) == {code.name for code in Code} - RETIRED


def test_a_code_is_stored_as_plain_text():
    table = findings_table("a", [Finding("warning", Code.LOG_CUT, "Cut.")])
    assert table["code"].to_pylist() == ["log_cut"]
    assert findings_in(table)[0].code is Code.LOG_CUT
