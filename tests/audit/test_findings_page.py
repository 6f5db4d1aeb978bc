import ast
import re
from pathlib import Path

import gamerec_platform
from gamerec_platform.findings import UNREADABLE

PACKAGE = Path(gamerec_platform.__file__).parent
PAGE = Path(__file__).parents[2] / "docs" / "findings.md"
CODE = re.compile(r"[a-z][a-z0-9_]+")
SEVERITIES = ("error", "warning", "info")


def texts(nodes):
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def codes_in(module):
    """Texts that are passed as a code, that follow a severity, or that a variable named `code` takes."""
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        given = call.args[1:2] if name == "Finding" else call.args[:1] if name == "warn" and call.args[1:] else []
        given += [keyword.value for keyword in call.keywords if name in ("Finding", "warn") and keyword.arg == "code"]
        given += [
            after for before, after in zip(call.args, call.args[1:], strict=False) if texts([before]) & {*SEVERITIES}
        ]
        yield from filter(CODE.fullmatch, texts(node for argument in given for node in ast.walk(argument)))
    for node in ast.walk(module):
        if isinstance(node, ast.Assign | ast.For):
            target, value = (node.targets[0], node.value) if isinstance(node, ast.Assign) else (node.target, node.iter)
            if re.match(r"\(?code\b", ast.unparse(target)):
                yield from filter(CODE.fullmatch, texts(ast.walk(value)))


def test_the_page_lists_every_code_and_no_other():
    sources = [path.read_text() for path in PACKAGE.rglob("*.py")]
    found = {code for text in sources if re.search(r"Finding\(|\.warn\(", text) for code in codes_in(ast.parse(text))}
    rows = re.findall(r"^\| `(\w+)` \| (\w+)", PAGE.read_text(), re.MULTILINE)
    assert sorted(code for code, _ in rows) == sorted(found | {UNREADABLE})
    assert {severity for _, severity in rows} == {*SEVERITIES}
