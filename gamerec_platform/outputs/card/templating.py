"""Load a card's Markdown templates, in which every value is escaped."""

from collections.abc import Iterator
from pathlib import Path

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import SandboxedEnvironment

from gamerec_platform.model import wording
from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.card.data import CardData
from gamerec_platform.outputs.card.markdown import code_block, escaped, paragraphs

BUILT_IN = "card.md"
FILTERS = (
    *(wording.number, wording.percent, wording.size, wording.counted, wording.listed),
    *(paragraphs, code_block),
)


def markdown_environment(*loaders: jinja2.BaseLoader) -> jinja2.Environment:
    """The built-in templates are found after those of `loaders`."""
    # `finalize` escapes every value for Markdown; autoescape is on so that macros and blocks count as escaped.
    environment = SandboxedEnvironment(
        loader=jinja2.ChoiceLoader([*loaders, jinja2.PackageLoader(__package__)]),
        finalize=escaped,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update({function.__name__: function for function in FILTERS}, lasting=wording.duration)
    return environment


def load_template(path: str | None, card: CardData, name: str = BUILT_IN) -> jinja2.Template:
    """The user's template, with its own words anonymized like all others, or else the built-in one."""

    class OwnWords(Extension):
        def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
            for token in stream:
                is_own = stream.name == path and token.type in ("data", "string") and token.value != BUILT_IN
                yield Token(token.lineno, token.type, card.shown(token.value)) if is_own else token

    def read_own(name: str) -> tuple[str, str, None] | None:
        return (Path(name).read_text("utf-8-sig"), name, None) if name == path else None

    environment = markdown_environment(jinja2.FunctionLoader(read_own))
    environment.add_extension(OwnWords)
    environment.filters["duration"] = card.duration
    try:
        return environment.get_template(path or name)
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"{error.filename}, line {error.lineno}: {error.message}") from error
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"card.template: cannot read {path}: {error}") from error
