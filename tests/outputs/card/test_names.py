"""Names from the data: they stay text in every format, and an anonymous card has none of them."""

import csv
import io
import re
import shutil
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.model.settings import MotionSettings, Settings
from gamerec_platform.outputs.card.folder import write_card
from gamerec_platform.outputs.card.markdown import code_block, escaped, paragraphs
from tests.outputs.card.reading import PARSER, files_of, plain, table_rows
from tests.simulated import NEW, OLD, images_of, title_name

pytestmark = pytest.mark.slow
FORMULA, MARKUP, JAPANESE = "=Zorbo $x^$ {{ 7 }}", "<b>Quux</b> | *it's* --> [a](b)", "ゼルダの伝説"
RELEASE = "zorbo-x-7: 'final'"
RENAMED = {title_name(0): FORMULA, title_name(1): MARKUP, title_name(2): JAPANESE, NEW: RELEASE, "batch-1": JAPANESE}
RENAMED |= {"Handheld": "Quuxland walk", "user_stop": "quuxland_exit"}


@pytest.fixture(scope="module")
def write(card_sources, tmp_path_factory):
    def renamed(column):
        for old, new in RENAMED.items() if column.type == pa.string() else ():
            column = pc.replace_substring(column, old, new)
        return column

    folder = tmp_path_factory.mktemp("names")
    sources = {
        name: pa.table(list(map(renamed, given.columns)), given.schema) if isinstance(given, pa.Table) else given
        for name, given in card_sources.items()
    }
    build_catalog(folder / "catalog.duckdb", sources, MotionSettings())
    (folder / "own.md").write_text(
        '{% extends "card.md" %}{% block citation %}Thanks, {{ "QUUXLAND" }} team of Quuxland.{% endblock %}'
    )
    own = {"name": f"{MARKUP}\n---\nlicense: mit", "description": f"About {FORMULA}", "tags": ["quuxland"]}
    settings = Settings.model_validate(
        {"titles": {MARKUP: {"aliases": ["Quuxland"]}}, "card": own | {"template": str(folder / "own.md")}}
    )
    return lambda out, key: write_card(folder / "catalog.duckdb", out, RELEASE, OLD, settings, images_of(sources), key)


@pytest.fixture(scope="module")
def named(write, tmp_path_factory):
    return write(tmp_path_factory.mktemp("named"), None).parent


def test_names_stay_text_in_the_readme(named):
    readme = (named / "README.md").read_text("utf-8")
    assert {FORMULA, MARKUP, JAPANESE} <= {row[1] for row in table_rows(readme) if row[0].isdigit()}
    assert "<b>" not in PARSER.render(DatasetCard(readme).text)
    data = DatasetCard(readme).data
    assert (data.pretty_name, data.license) == (f"{MARKUP} --- license: mit ({RELEASE})", "unknown")


def test_names_stay_text_in_figures_and_their_data(named):
    for svg in named.glob("figures/*.svg"):
        assert not ElementTree.parse(svg).findall(".//{*}b")
    with (named / "figures/hours_by_title.csv").open(encoding="utf-8", newline="") as file:
        assert {row["title"] for row in csv.DictReader(file)} == {f"'{FORMULA}", MARKUP, JAPANESE}


def test_a_name_that_the_font_lacks_is_explained(named):
    assert "[name 1]" in (named / "figures/hours_by_title.svg").read_text("utf-8")
    assert f"name 1\\] for {JAPANESE}." in (named / "README.md").read_text("utf-8")


def secrets_in(folder):
    """Searches every file. SVGs carry their text in comments, and the PNGs are drawn from the same figures."""
    found = set()
    for name, content in files_of(folder).items():
        if name.endswith(".parquet"):
            content = str(pq.read_table(io.BytesIO(content)).to_pylist()).encode()
        text = re.sub(r"[A-Za-z0-9+/=]{70,}", "", content.decode(errors="ignore") * (not name.endswith(".png")))
        secrets = r"zorbo|quux|ゼルダ|\\u30bc|amber.harbour|basalt|cinder|/deliveries|drop \d|video\.mp4"
        found |= {(name, secret) for secret in re.findall(secrets, name + text, re.IGNORECASE)}
    return found


def test_an_anonymous_card_replaces_a_named_one_without_a_trace(write, named, tmp_path):
    out = shutil.copytree(named, tmp_path / "card")
    leaky = {name for name, _ in secrets_in(out)}
    assert leaky > {"README.md", "explorer.html", "figures/routes.svg", "metadata/files.parquet"}

    readme = write(out, tmp_path / "key.json").read_text("utf-8")
    assert secrets_in(out) == set()
    titles = {(row[0], row[1]) for row in table_rows(readme) if row[0].isdigit()}
    assert titles == {(f"{number}", f"Game {number}") for number in (1, 2, 3)}
    assert re.search(r"Thanks, (Game \d) team of \1\.", readme)
    sessions, files = (pq.read_table(out / f"metadata/{name}.parquet") for name in ("sessions", "files"))
    assert sessions["session_id"].to_pylist() == sorted(set(files["session_id"].to_pylist()))
    assert files["path"].to_pylist()[:3] == ["audio-00001.wav", "manifest-00001.json", "video-00001.mp4"]


@pytest.mark.parametrize(
    "text",
    ["# a", "- a", "+", "1. a", "12) a", "---", "===", "> a", "_a_ __b__", "`a`", "a\\", "&amp;", "~~a~~", "-1.5 a_b"],
)
def test_escaped_text_is_one_plain_paragraph(text):
    opening, inline, _ = PARSER.parse(escaped(text))
    assert (opening.type, plain(inline)) == ("paragraph_open", text)
    assert {child.type for child in inline.children} == {"text"}


def test_paragraphs_and_addresses_survive():
    html = PARSER.render(paragraphs("See https://example.org/a_b_.\n\n# *Terms*"))
    assert html == '<p>See <a href="https://example.org/a_b_">https://example.org/a_b_</a>.</p>\n<p># *Terms*</p>\n'


def test_a_citation_cannot_close_its_own_block():
    assert [token.content for token in PARSER.parse(code_block("a\n```\nb"))] == ["a\n```\nb\n"]
