import re
import tomllib
from pathlib import Path

import pytest
import yaml

from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model import wording
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import CardSettings, Settings
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.figures.writing import FIGURES, Figures
from gamerec_platform.outputs.card.licence import write_licence
from gamerec_platform.outputs.card.readme import render_readme
from gamerec_platform.outputs.card.templating import load_template
from tests.outputs.card.reading import table_rows
from tests.simulated import OLD

MANUAL = (Path(__file__).parents[3] / "docs/card.md").read_text("utf-8")


def example(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def render(card_catalog, tmp_path):
    def render(template=None, **settings):
        if template:
            (tmp_path / "own.md").write_text(template)
            settings["card"] = {"template": str(tmp_path / "own.md")}
        given, figures = Settings.model_validate(settings), Figures({}, {name: [] for name in FIGURES})
        with open_catalog(card_catalog) as db:
            card = CardData(db, OLD, None, None)
            return render_readme(load_template(given.card.template, card), card, given, figures)

    return render


@pytest.mark.parametrize("given", [{"licence": "For research."}, {"licence_id": "other"}])
def test_a_licence_that_the_hub_does_not_list_gets_a_name_and_a_file(render, card_catalog, tmp_path, given):
    own = given | {"name": "Ada's Ships: 港 2"}
    fields = yaml.safe_load(render(card=own).split("---\n")[1])
    assert (fields["license"], fields["license_name"]) == ("other", "ada-s-ships-2-licence")
    with open_catalog(card_catalog) as db:
        write_licence(CardData(db, OLD, None, None), CardSettings(**own), tmp_path)
    assert (tmp_path / fields["license_link"]).read_text().startswith(given.get("licence", "No licence is stated"))


def test_the_manuals_settings_reach_the_card(render):
    readme = render(**tomllib.loads(example("toml")), motion={"moving_mps": 0.35}, coverage={"neighbours": 7})
    assert "license: cc-by-4.0" in readme
    assert "```\n@misc{harbour, title = {Harbour gameplay}}\n```" in readme
    assert [
        "Our earlier capture",
        "40.0",
        "–",
        "720p at 30 fps",
        "no",
        "no",
        "yes",
        "yes",
        "no",
        "no",
        "no",
        "–",
    ] in table_rows(readme)
    assert "moving from 0.35 m/s" in readme
    assert "with 7 neighbours" in readme
    assert "What is new" not in readme


def test_the_manuals_template_changes_its_blocks_and_no_others(render):
    readme = render(example("jinja"))
    assert re.search(
        r"\n# Gameplay recordings \(v1\)\n.*\n\*\*Start with \w+ .* s of play\.\n\n## Summary", readme, re.S
    )
    assert "## Batches" not in readme


def test_the_manual_names_every_setting_and_figure():
    assert [name for name in (*CardSettings.model_fields, *FIGURES) if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("\n{% if %}", r"own\.md, line 2: Expected an expression"),
        ("\n\n{{ stats.hourz }}", r"own\.md, line 3: .*hourz"),
        ("{{ stats.hourz | duration }}", r"own\.md, line 1: .*hourz"),
        ('{% extends "crad.md" %}', r"own\.md, line 1: .*crad\.md"),
    ],
)
def test_a_wrong_template_names_its_line(render, template, message):
    with pytest.raises(UsageError, match=message):
        render(template)


def test_a_missing_template_is_a_wrong_setting(render):
    with pytest.raises(UsageError, match=r"card\.template: cannot read"):
        render(card={"template": "nowhere.md"})


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (wording.duration(175.256), "175.26 h"),
        (wording.duration(0.5, 175), "0.50 h"),
        (wording.duration(0.001, 175), "3.6 s"),
        (wording.percent(0.9999), "over 99.9%"),
        (wording.percent(0.00001), "under 0.1%"),
        (wording.size(8_050_000_000_001), "8.1 TB"),
        (wording.size(999), "999 B"),
        (wording.number(-0.001, 2), "0.00"),
        (wording.listed([29.97, 60.0, 144.0], 2), "29.97, 60 and 1 more"),
    ],
)
def test_wording(written, expected):
    assert written == expected
