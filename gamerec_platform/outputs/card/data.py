"""The card's only way to the catalog. Names are anonymized here, so nothing downstream ever holds a real one."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model import wording
from gamerec_platform.outputs.anonymize import Anonymizer
from gamerec_platform.outputs.explorer.page import unembedded_note
from gamerec_platform.outputs.palette import TitleStyle, listing_order, title_styles

Row = dict[str, Any]

OF_RELEASE = "release = $release"
IN_RELEASE = f"in (select session_id from release_sessions where {OF_RELEASE})"
OF_PAIR = "release = $release and against is not distinct from $against"

KEPT_IN = "list_contains($kept_in::varchar[], session_id)"
TITLE_COLUMNS = {"title", "titles", "covered_by", "top_title"}
SESSION_COLUMNS = {"session_id", "other_session_id", "partner_id", "supplier_session_id"}
# These hold our own fixed words, which must survive a game called Depth. All other text is scrubbed.
VOCABULARY_COLUMNS = {
    *("sync_status", "verdict", "audit_mode", "severity", "code", "codes", "stream", "layout", "source_axes"),
    *("kind", "cause", "change", "mix", "measure", "modality", "resolutions", "sha256", "message"),
}
CHECKED_STREAMS = {
    **{"depth": "Depth", "pose": "Camera pose", "input": "Input"},
    **{"audio": "Audio", "normals": "Normals", "posthud": "Picture with a HUD", "mosaic": "Mosaic"},
}


class CardData:
    """Queries about one release, and the one that it is compared with."""

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        release: str,
        against: str | None,
        anonymizer: Anonymizer | None,
        kept_in: Collection[str] = (),
    ) -> None:
        """`kept_in` names the sessions that may be counted, and of which no frame's row may be shown."""
        self._db, self._anonymizer = db, anonymizer
        self._parameters = {"release": release, "against": against, "kept_in": sorted(kept_in)}
        self.is_anonymous = anonymizer is not None
        self.release = self.shown(release)
        self.against = None if against is None else self.shown(against)

    def shown(self, text: str) -> str:
        """Free text as it may appear on this card."""
        return self._anonymizer.scrub(text) if self._anonymizer else text

    def title(self, title: str) -> str:
        """A title as it may appear on this card."""
        return self._anonymizer.title(title) if self._anonymizer else title

    def table(self, sql: str, by: str = "") -> pa.Table:
        """The answer to `sql`, sorted by columns such as `-hours title`.

        It may use `$release`, `$against` and `$kept_in`. Sorting comes after anonymizing, since the order of the real
        names would hint at them.
        """
        parameters = {name: value for name, value in self._parameters.items() if f"${name}" in sql}
        table = self._db.sql(sql, params=parameters).to_arrow_table()
        if self._anonymizer:
            table = _anonymized(table, self._anonymizer)
        order = [(name.lstrip("-"), "descending" if name.startswith("-") else "ascending") for name in by.split()]
        return table.sort_by(order) if order else table

    def register(self, name: str, table: pa.Table) -> pa.Table:
        """For `as_it_is`: a table whose names are already fit to show."""
        self._db.register(name, table)
        return table

    def register_shown_ids(self) -> None:
        """For `as_it_is`: the table `shown_ids` joins each `session_id` of the catalog to its `shown_id` here."""
        ids = self._db.sql("select session_id from sessions").to_arrow_table()
        shown = _anonymized(ids, self._anonymizer) if self._anonymizer else ids
        self.register("shown_ids", ids.append_column("shown_id", shown["session_id"]))

    def as_it_is(self, sql: str) -> list[Row]:
        return self._db.sql(sql).to_arrow_table().to_pylist()

    def rows(self, sql: str, by: str = "") -> list[Row]:
        return self.table(sql, by).to_pylist()

    def row(self, sql: str) -> Row | None:
        return next(iter(self.rows(sql)), None)

    @cached_property
    def stats(self) -> Row:
        return self.rows(f"from release_stats where {OF_RELEASE}")[0]

    @cached_property
    def against_stats(self) -> Row | None:
        return self.row("from release_stats where release = $against")

    @cached_property
    def titles(self) -> list[Row]:
        """The release's rows of title_stats, the longest title first."""
        return self.rows(f"from title_stats where {OF_RELEASE}", by="-hours title")

    @cached_property
    def stream_verdicts(self) -> list[Row]:
        """The release's rows of release_streams, each with the `name` that the card calls its stream by."""
        rows = {row["stream"]: row for row in self.rows(f"from release_streams where {OF_RELEASE}")}
        return [rows[stream] | {"name": name} for stream, name in CHECKED_STREAMS.items() if stream in rows]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number that stands for each title in figures. Titles of the other release alone come last."""
        earlier = self.rows("select title, hours from title_stats where release = $against", by="-hours title")
        titles = dict.fromkeys(row["title"] for row in self.titles + earlier)
        if self.is_anonymous:  # or Game 7 would also be number 2
            return {title: int(title.rpartition(" ")[2]) for title in titles}
        return {title: number for number, title in enumerate(titles, 1)}

    @cached_property
    def styles(self) -> dict[str, TitleStyle]:
        """In the explorer's order, so that a title looks the same there."""
        return title_styles(sorted(self.numbers, key=listing_order))

    @cached_property
    def unembedded(self) -> str:
        """What the maps and scores lack, or nothing."""
        return unembedded_note(
            (row["release"], row["samples"], row["embedded_samples"]) for row in (self.stats, self.against_stats) if row
        )

    def duration(self, hours: float | None) -> str:
        """In one unit across the card."""
        return wording.duration(hours, self.stats["hours"])


def _anonymized(table: pa.Table, anonymizer: Anonymizer) -> pa.Table:
    replace_by_column: dict[str, Callable[[str], str]] = {
        **dict.fromkeys(TITLE_COLUMNS, anonymizer.title),
        **dict.fromkeys(SESSION_COLUMNS, anonymizer.session),
    }
    for index, field in enumerate(table.schema):
        if field.name not in VOCABULARY_COLUMNS:
            replace = replace_by_column.get(field.name, anonymizer.scrub)
            table = table.set_column(index, field.name, _replaced(table[index].combine_chunks(), replace))
    return table


def _replaced(column: pa.Array, replace: Callable[[str], str]) -> pa.Array:
    if pa.types.is_string(column.type):
        names = pc.unique(column).drop_null()
        return pa.array(map(replace, names.to_pylist()), pa.string()).take(pc.index_in(column, names))
    if column.type == pa.list_(pa.string()):
        return pa.array([names and sorted(map(replace, names)) for names in column.to_pylist()], column.type)
    return column
