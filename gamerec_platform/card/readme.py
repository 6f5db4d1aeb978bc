"""Renders README.md from the built-in template or the user's own."""

import re
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jinja2
import yaml
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from gamerec_platform.card import markdown, wording
from gamerec_platform.card.data import CardData
from gamerec_platform.card.figures import Figures
from gamerec_platform.card.metadata import TABLES
from gamerec_platform.card.sections import sections
from gamerec_platform.errors import UsageError
from gamerec_platform.settings import Settings

BUILT_IN = "card.md"
METHOD_SETTINGS = {"audit", "samples", "embedding", "motion", "coverage", "contribution"}
FILTERS = (
    *(wording.number, wording.percent, wording.size, wording.counted, wording.listed),
    *(markdown.paragraphs, markdown.code_block),
)


def load_template(path: str | None, card: CardData) -> jinja2.Template:
    """The user's template, with its own words anonymized like all others, or else the built-in one."""
    built_in = jinja2.PackageLoader(__package__)

    class OwnWords(Extension):
        def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
            for token in stream:
                is_own = stream.name == path and token.type in ("data", "string") and token.value != BUILT_IN
                yield Token(token.lineno, token.type, card.shown(token.value)) if is_own else token

    def read_own(name: str) -> tuple[str, str, None] | None:
        return (Path(name).read_text("utf-8-sig"), name, None) if name == path else None

    # `finalize` escapes every value for Markdown; autoescape is on so that macros and blocks count as escaped.
    environment = SandboxedEnvironment(
        loader=jinja2.ChoiceLoader([jinja2.FunctionLoader(read_own), built_in]),
        extensions=[OwnWords],
        finalize=markdown.escaped,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update({function.__name__: function for function in (*FILTERS, card.duration)})
    try:
        return environment.get_template(path or BUILT_IN)
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"{error.filename}, line {error.lineno}: {error.message}") from error
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"card.template: cannot read {path}: {error}") from error


def render_readme(template: jinja2.Template, card: CardData, settings: Settings, figures: Figures) -> str:
    own = _all_shown(settings.card.model_dump(exclude={"references", "template", "fonts"}), card.shown)
    methods = settings.model_dump(include=METHOD_SETTINGS)
    if folder := methods["embedding"].pop("folder"):
        methods["embedding"]["model"] = Path(folder).name
    context = sections(card) | {
        "card": own,
        "settings": _all_shown(methods, card.shown),
        "figures": figures,
        "front_matter": _front_matter(f"{own['name']} ({card.release})", settings.card.hub_licence, own["tags"]),
    }
    try:
        return re.sub(r"\n{3,}", "\n\n", template.render(context)).strip() + "\n"
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == settings.card.template]
        if not lines:
            raise
        raise UsageError(f"{settings.card.template}, line {lines[-1]}: {error}") from error


def _front_matter(name: str, licence: str, tags: list[str]) -> Markup:
    configs = [
        {"config_name": table, "data_files": [{"split": "train", "path": f"metadata/{table}.parquet"}]}
        | ({"default": True} if table == TABLES[0] else {})
        for table in TABLES
    ]
    one_line = [" ".join(text.split()) for text in (name, *tags)]  # a line of dashes would end the front matter
    fields = {"pretty_name": one_line[0], "license": licence, "tags": one_line[1:], "configs": configs}
    return Markup(f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=10**6)}---")


def _all_shown(value: Any, shown: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _all_shown(item, shown) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_all_shown(item, shown) for item in value]
    return shown(value) if isinstance(value, str) else value
