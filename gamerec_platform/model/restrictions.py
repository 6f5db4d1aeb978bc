"""What a session may not be used for. A restriction stays with its session until a setting lifts it by name."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Literal, Self

from gamerec_platform.model.recording import Frozen, RecordingInfo
from gamerec_platform.model.settings import Blanks, DeliverySettings, Settings, lies_in

Term = Literal["trainable", "redistributable", "delete_by"]
TERMS: tuple[Term, ...] = ("trainable", "redistributable", "delete_by")


class Restriction(Frozen):
    """One thing that a table under [deliveries] has forbidden."""

    term: Term
    delivery: str
    path: str
    delete_by: date | None = None

    @classmethod
    def all_in(cls, name: str, table: DeliverySettings) -> list[Self]:
        forbidden = [term for term in TERMS if getattr(table, term) not in (None, True)]
        return [
            cls(term=term, delivery=name, path=table.path, delete_by=table.delete_by if term == "delete_by" else None)
            for term in forbidden
        ]


class Restrictions(Frozen):
    terms: tuple[Restriction, ...] = ()
    blank: Blanks = ()

    @classmethod
    def joined(cls, parts: Iterable["Restrictions"]) -> Self:
        parts = list(parts)
        return cls(
            terms=_in_order(term for part in parts for term in part.terms),
            blank=tuple(dict.fromkeys(rectangle for part in parts for rectangle in part.blank)),
        )

    def with_overlays(self, recording: RecordingInfo) -> Self:
        """These, with the rectangles that the recording's own files name. No other session inherits those."""
        return self.model_copy(update={"blank": (*self.blank, *recording.blanks)})

    def not_naming(self, text: str) -> Self:
        """These, without the name and the path of a delivery that holds the text in either."""
        nameless = {"delivery": "", "path": ""}
        terms = (
            each.model_copy(update=nameless) if text in f"{each.delivery}/{each.path}" else each for each in self.terms
        )
        return self.model_copy(update={"terms": _in_order(terms)})

    def placed_at(self, path: str) -> Self:
        """These, with this path for those that have none, so that a table can name it and lift them."""
        terms = (each if each.path else each.model_copy(update={"path": path}) for each in self.terms)
        return self.model_copy(update={"terms": _in_order(terms)})

    def allows(self, term: Literal["trainable", "redistributable"]) -> bool:
        return all(each.term != term for each in self.terms)

    @property
    def delete_by(self) -> date | None:
        return min((each.delete_by for each in self.terms if each.delete_by), default=None)

    def under(self, settings: Settings, source: str, title: str) -> Self:
        """These restrictions, with what the settings add or lift. What the settings leave out changes nothing."""
        # A delivery's table still speaks for a session that has been moved out of its folder.
        paths = {each.path for each in self.terms}
        tables = {
            name: table
            for name, table in settings.deliveries.items()
            if lies_in(source, table.path) or table.path in paths
        }
        terms = [each for each in self.terms if not _is_restated(each, tables)]
        terms += [each for name, table in tables.items() for each in Restriction.all_in(name, table)]
        standing = (each for each in terms if not _is_overruled(each, tables.values()))
        blank = settings.titles[title].blank if title in settings.titles else None
        return type(self)(terms=_in_order(standing), blank=self.blank if blank is None else blank)


def _is_restated(restriction: Restriction, tables: Mapping[str, DeliverySettings]) -> bool:
    """Whether its own delivery, known by name or by path, now gives a value for the same term."""
    own = (table for name, table in tables.items() if name == restriction.delivery or table.path == restriction.path)
    return any(getattr(table, restriction.term) is not None for table in own)


def _is_overruled(restriction: Restriction, tables: Iterable[DeliverySettings]) -> bool:
    """Whether a delivery inside its own gives a value for the same term."""
    inner = (table for table in tables if table.path != restriction.path and lies_in(table.path, restriction.path))
    return any(getattr(table, restriction.term) is not None for table in inner)


def _in_order(terms: Iterable[Restriction]) -> tuple[Restriction, ...]:
    return tuple(sorted(set(terms), key=lambda each: each.model_dump_json()))
