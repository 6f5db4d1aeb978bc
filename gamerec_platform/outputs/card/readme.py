"""Renders README.md from the built-in template or the user's own. docs/card.md lists the rows that it is given."""

import re
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import yaml
from markupsafe import Markup

from gamerec_platform.catalog.models import STREAMS
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.findings import CAUSES, MEASURED_CODES
from gamerec_platform.model.settings import CardSettings, Settings
from gamerec_platform.outputs.card.caveats import caveats
from gamerec_platform.outputs.card.data import IN_RELEASE, OF_PAIR, OF_RELEASE, CardData, Row
from gamerec_platform.outputs.card.export_fields import export_fields
from gamerec_platform.outputs.card.figures.writing import Figures
from gamerec_platform.outputs.card.headline import proof_in_words
from gamerec_platform.outputs.card.licence import licence_fields
from gamerec_platform.outputs.card.metadata import TABLES
from gamerec_platform.outputs.chat import TitleChat

METHOD_SETTINGS = {"audit", "samples", "embedding", "motion", "coverage", "contribution"}


def sections(card: CardData, chat: Sequence[TitleChat]) -> dict[str, Any]:
    return {
        "release": card.release,
        "against": card.against,
        "is_anonymous": card.is_anonymous,
        "definition": card.row(f"from releases where {OF_RELEASE}"),
        "stats": card.stats,
        "against_stats": card.against_stats,
        "proof": proof_in_words(card.stats),
        "streams": STREAMS,
        "fields": export_fields(),
        "controls": card.rows(f"from title_controls where {OF_RELEASE}", by="title"),
        "titles": _titles(card),
        "comparison": card.row(f"from release_comparisons where {OF_PAIR}"),
        "changes": _changes(card),
        "batches": _batches(card),
        "terms": card.rows(f"from release_terms where {OF_RELEASE}", by="supplier batch licence trainable delete_by"),
        "caveats": caveats(card, chat),
        **_audit(card),
        **_variety(card),
        "references": card.rows("from reference_stats", by="reference"),
        "coop_pairs": card.rows(
            f"""from coop_stats join coop_pairs using (session_id, partner_id)
                where session_id {IN_RELEASE} and partner_id {IN_RELEASE}""",
            by="session_id partner_id",
        ),
        "unbound_keys": card.rows(
            f"""select title, list(key order by presses desc, key) as keys
                from unbound_keys where {OF_RELEASE} group by title""",
            by="title",
        ),
    }


def _titles(card: CardData) -> list[Row]:
    ratios = {(row["title"], row["modality"]): row for row in card.rows(f"from title_contributions where {OF_RELEASE}")}
    covers = {row["title"]: row for row in card.rows(f"from title_covers where {OF_RELEASE}")}
    telemetry: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in card.rows(f"from title_telemetry where {OF_RELEASE}"):
        telemetry[row["title"]][row["kind"]] = row
    return [
        row
        | {
            "number": card.numbers[row["title"]],
            "cover": covers.get(row["title"]),
            "telemetry": telemetry[row["title"]],
        }
        | {modality: ratios.get((row["title"], modality)) for modality in ("rgb", "depth")}
        for row in card.titles
    ]


def _changes(card: CardData) -> dict[tuple[str, str], list[str]]:
    """Names by (kind, change)."""
    rows = card.rows(
        f"""select kind, change, name,
                if(kind = 'title', name, null) as title, if(kind = 'stream', name, null) as stream
            from release_changes where {OF_PAIR}""",
        by="title stream name",
    )
    names = defaultdict(list)
    for row in rows:
        names[row["kind"], row["change"]].append(row["title"] or row["stream"] or row["name"])
    return names


def _batches(card: CardData) -> list[Row]:
    mixes: dict[str | None, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in card.rows(f"from batch_mixes where {OF_RELEASE}", by="rank"):
        mixes[row["batch"]][row["mix"]].append(row)
    batches = card.rows(f"from batch_stats where {OF_RELEASE}", by="first_recorded_on batch")
    return [batch | {"mixes": mixes[batch["batch"]]} for batch in batches]


def _audit(card: CardData) -> dict[str, list[Row]]:
    # Where the files lay on our machine means nothing to a reader.
    message, example = "replace(reason, source, parse_filename(source))", "example"
    if card.is_anonymous:  # other messages may quote a log, where a name can be cut short or misspelt
        own = [str(code) for code in MEASURED_CODES]
        message = f"if(list_has_all({own}, codes), reason, replace(array_to_string(codes, ', '), '_', ' '))"
        example = f"if(code in {own}, example, replace(code, '_', ' '))"
    return {
        "verdicts": card.rows(f"from release_verdicts where {OF_RELEASE}", by="verdict"),
        "stream_verdicts": card.stream_verdicts,
        "geometry": card.rows(f"from title_geometry where {OF_RELEASE}", by="title"),
        "repairs": card.rows(f"from repairs where session_id {IN_RELEASE}", by="session_id stream cause start_frame"),
        "exclusions": card.rows(
            f"""select excluded.* exclude (reason), {message} as message
                from release_exclusions as excluded join sessions using (session_id) where {OF_RELEASE}""",
            by="session_id",
        ),
        "findings": card.rows(
            # Unbound keys have a line of their own, which leaves out what was typed even in an older frozen release.
            f"""select * exclude (example), {example} as message from release_findings
                where {OF_RELEASE} and code != 'unbound_keys'""",
            by="-severity -sessions code",
        ),
    }


def _variety(card: CardData) -> dict[str, Any]:
    return {
        "unembedded": card.unembedded,
        "coverage_map": card.row(f"from coverage_maps where {OF_PAIR}"),
        "coverage": card.rows(f"from coverage_stats where {OF_PAIR}", by="grid"),
        "terrains": card.rows(
            f"""select * exclude (embedding) from release_terrains join terrain_prompts using (terrain)
                where {OF_RELEASE}""",
            by="-share terrain",
        ),
        "vendi_scores": card.rows(
            f"""select distinct modality, vendi_score from title_contributions
                where {OF_RELEASE} and vendi_score is not null""",
            by="-modality",
        ),
    }


def render_readme(
    template: jinja2.Template, card: CardData, settings: Settings, figures: Figures, chat: Sequence[TitleChat] = ()
) -> str:
    configs = [
        {"config_name": table, "data_files": [{"split": "train", "path": f"metadata/{table}.parquet"}]}
        | ({"default": True} if table == TABLES[0] else {})
        for table in TABLES
    ]
    methods = settings.model_dump(include=METHOD_SETTINGS)
    if folder := methods["embedding"].pop("folder"):
        methods["embedding"]["model"] = Path(folder).name
    context = sections(card, chat) | {
        "card": own_words(card, settings.card),
        "causes": CAUSES,
        "settings": _all_shown(methods, card.shown),
        "figures": figures,
        "preview": figures.preview_streams,
        "preview_titles": figures.preview_titles,
        "front_matter": front_matter(card, settings.card, card.stats["frames"], {"configs": configs}),
    }
    try:
        return re.sub(r"\n{3,}", "\n\n", template.render(context)).strip() + "\n"
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == settings.card.template]
        if not lines:
            raise
        raise UsageError(f"{settings.card.template}, line {lines[-1]}: {error}") from error


def own_words(card: CardData, own: CardSettings) -> dict[str, Any]:
    words = _all_shown(own.model_dump(exclude={"references", "template", "fonts"}), card.shown)
    for shown, other in zip(words["comparison"], own.comparison, strict=True):
        shown["has"] = other.has  # our own words, which must survive a game called Depth
    return words


def front_matter(card: CardData, own: CardSettings, rows: int, loading: dict[str, Any]) -> Markup:
    def lines(*texts: str) -> list[str]:
        return [" ".join(text.split()) for text in texts]  # a line of dashes would end the front matter

    fields = {
        "pretty_name": lines(f"{card.shown(own.name)} ({card.release})")[0],
        **licence_fields(card, own),
        "language": lines(*own.language),
        "task_categories": lines(*own.task_categories),
        "size_categories": [_size_category(rows)],
        "tags": lines(*map(card.shown, own.tags)),
    } | loading
    return Markup(f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=10**6)}---")


def _size_category(rows: int) -> str:
    edges = ["1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T"]
    above = len(str(rows)) - 3
    return "n<1K" if above < 1 else f"{edges[above - 1]}<n<{edges[above]}"


def _all_shown(value: Any, shown: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _all_shown(item, shown) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_all_shown(item, shown) for item in value]
    return shown(value) if isinstance(value, str) else value
