"""The manual's commands run, and its references are whole."""

import re
import shlex
import shutil
import typing
from pathlib import Path

import pytest
from pydantic import BaseModel

from gamerec_platform.cli.main import build_app
from gamerec_platform.model.settings import Settings, load_settings
from tests.commands import gamerec, verdicts
from tests.manual import CHECKOUT, blocks

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line.partition(" > ")[0], comments=True)[1:] for line in lines if line.startswith("gamerec ")]


def is_as_printed(printed, out):
    """In the tutorial, … stands for what differs between machines, and alone on a line for any number of lines."""
    lines = (".*".join(map(re.escape, " ".join(line.split()).split("…"))) for line in printed.strip().splitlines())
    pattern = "".join(r"(?:.*\n)*?" if line == ".*" else rf"{line}\n" for line in lines)
    return re.fullmatch(pattern, "".join(" ".join(line.split()) + "\n" for line in out.strip().splitlines()))


def test_the_tutorial_works_as_printed(demo_home, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_home, "gamerec-demo")  # The demo then finds its decoding and its embeddings done.
    text = (CHECKOUT / "docs/tutorial.md").read_text("utf-8")
    steps = re.findall(r"^```(sh|python)\n([^`]*)```\n+```text\n(.*?)^```", text, re.M | re.S)
    assert len(steps) == text.count("```python") + len(commands("docs/tutorial.md"))
    for language, code, printed in steps:
        if language == "python":
            exec(code, {})
        out = gamerec(*shlex.split(code)[1:], status=0).out if language == "sh" else capsys.readouterr().out
        assert is_as_printed(printed, out), f"{code}\n{out}"


@pytest.mark.slow
def test_the_readme_and_the_python_example_run(delivery, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.move(delivery, "recordings")
    for command in (command for command in commands("README.md") if command != ["ui"]):  # that has a test of its own
        command = ["late" if word == "SESSION" else word for word in command]
        gamerec(*command, status=int(command[0] == "audit"))  # one session is late
        if "--repair" in command:
            assert set(verdicts("gamerec-home").values()) == {"certified"}
    assert Path("gamerec-home/inspections/late.html").stat().st_size
    assert "certified only after a repair" in Path("gamerec-home/cards/v1/README.md").read_text("utf-8")

    exec(*blocks("README.md", "python"), names := {})
    assert names["clips"][0]["pictures"].shape[1:] == (3, 90, 160)

    exec(*blocks("docs/python-api.md", "python"), {})
    assert "late withheld {'input': 6}" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_has_real_flags_and_links(page):
    for command in commands(page):
        build_app().parse_args(command, exit_on_error=False)
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "page",
    ["settings.md", "mappings.md", "engineer.md", "deployment.md", "card.md", "methods.md", "privacy.md", "gate.md"],
)
def test_the_example_settings_are_valid(page, tmp_path):
    for example in blocks(f"docs/{page}", "toml"):
        (tmp_path / "gamerec.toml").write_text(example, "utf-8")
        assert load_settings(tmp_path / "gamerec.toml") != Settings()


def keys_of(shape):
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        return {key for name, field in shape.model_fields.items() for key in (name, *keys_of(field.annotation))}
    return {key for inner in typing.get_args(shape) for key in keys_of(inner)}


def test_every_setting_is_documented():
    text = "".join((CHECKOUT / "docs" / page).read_text("utf-8") for page in ("settings.md", "card.md", "mappings.md"))
    assert [key for key in keys_of(Settings) if not re.search(rf"`\[*{key}[`\].]", text)] == []
