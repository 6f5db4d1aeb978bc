"""The rows that the README's template is given. docs/card.md lists them for those who write their own."""

from collections import defaultdict
from typing import Any

from gamerec_platform.card.caveats import caveats
from gamerec_platform.card.data import IN_RELEASE, OF_PAIR, OF_RELEASE, CardData, Row
from gamerec_platform.catalog.models import STREAMS


def sections(card: CardData) -> dict[str, Any]:
    return {
        "release": card.release,
        "against": card.against,
        "is_anonymous": card.is_anonymous,
        "definition": card.row(f"from releases where {OF_RELEASE}"),
        "stats": card.stats,
        "against_stats": card.against_stats,
        "streams": STREAMS,
        "titles": _titles(card),
        "comparison": card.row(f"from release_comparisons where {OF_PAIR}"),
        "changes": _changes(card),
        "batches": _batches(card),
        "terms": card.rows(f"from release_terms where {OF_RELEASE}", by="supplier batch licence trainable delete_by"),
        "caveats": caveats(card),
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
    return [
        row
        | {"number": card.numbers[row["title"]], "cover": covers.get(row["title"])}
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
    # Where the files lay on our machine means nothing to a reader. The anonymizer knows a path only when it is whole.
    message = "reason" if card.is_anonymous else "replace(reason, source, parse_filename(source))"
    return {
        "verdicts": card.rows(f"from release_verdicts where {OF_RELEASE}", by="verdict"),
        "repairs": card.rows(f"from repairs where session_id {IN_RELEASE}", by="session_id stream"),
        "exclusions": card.rows(
            f"""select excluded.* exclude (reason), {message} as message
                from release_exclusions as excluded join sessions using (session_id) where {OF_RELEASE}""",
            by="session_id",
        ),
        "findings": card.rows(
            f"select * exclude (example), example as message from release_findings where {OF_RELEASE}",
            by="-severity -sessions code",
        ),
    }


def _variety(card: CardData) -> dict[str, Any]:
    return {
        "coverage_map": card.row(f"from coverage_maps where {OF_PAIR}"),
        "coverage": card.rows(f"from coverage_stats where {OF_PAIR}", by="grid"),
        "terrains": card.rows(
            f"""select * exclude (embedding) from release_terrains join terrain_prompts using (terrain)
                where {OF_RELEASE}""",
            by="-samples terrain",
        ),
        "vendi_scores": card.rows(
            f"""select distinct modality, vendi_score from title_contributions
                where {OF_RELEASE} and vendi_score is not null""",
            by="-modality",
        ),
    }
