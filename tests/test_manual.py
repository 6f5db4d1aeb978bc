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

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line.partition(" > ")[0], comments=True)[1:] for line in lines if line.startswith("gamerec ")]


@pytest.mark.slow
def test_the_readme_and_the_python_example_run(delivery, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.move(delivery, "recordings")
    Path("gamerec-home").mkdir()
    Path("gamerec-home/gamerec.toml").write_text("clips.max_s = 2")  # the sessions last 4 s
    for command in (command for command in commands("README.md") if command != ["ui"]):  # that has a test of its own
        command = ["late" if word == "SESSION" else word for word in command]
        gamerec(*command, status=int(command[0] == "audit"))  # one session is late
        if "--repair" in command:
            assert set(verdicts("gamerec-home").values()) == {"certified"}
    for written in ("gamerec-home/cards/v1/README.md", "gamerec-home/inspections/late.html", "caves.jpg"):
        assert Path(written).stat().st_size
    assert "certified only after a repair" in Path("gamerec-home/cards/v1/README.md").read_text("utf-8")
    assert list(Path("clips").rglob("*.tar"))

    exec(*blocks("README.md", "python"), names := {})
    assert names["batch"]["pictures"].shape[2:] == (3, 90, 160)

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
