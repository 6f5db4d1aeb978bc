"""What must hold before a new catalog replaces the old one."""

from collections.abc import Sequence

import duckdb

from gamerec_platform.catalog.database import identifier
from gamerec_platform.catalog.models import SqlModel
from gamerec_platform.model.errors import StepError

IDS_SHOWN = 10


class CheckFailed(StepError):
    """The new catalog was discarded. `offenders` has the offending ids by check."""

    def __init__(self, offenders: dict[str, list[str]]) -> None:
        super().__init__(offenders)
        self.offenders = offenders

    def __str__(self) -> str:
        failures = (
            f"{check} ({', '.join(ids[:IDS_SHOWN])}{f' and {more} more' if (more := len(ids[IDS_SHOWN:])) else ''})"
            for check, ids in self.offenders.items()
        )
        return f"the catalog was not replaced, because these checks failed: {'; '.join(failures)}"


def check_queries(models: Sequence[SqlModel]) -> dict[str, tuple[SqlModel, str]]:
    """The models of checks/, and the grain of every model that declares one. Each selects the rows that offend."""
    queries = {model.name: (model, f"from {model.name}") for model in models if model.layer == "checks"}
    for model in models:
        if grain := ", ".join(map(identifier, model.grain)):
            query = f"select {grain} from {model.name} group by all having count(*) > 1"
            queries[f"{model.name}_are_unique"] = model, query
    return queries


def run_checks(db: duckdb.DuckDBPyConnection, models: Sequence[SqlModel]) -> None:
    offenders = {
        check: ["/".join(map(str, row)) for row in rows]
        for check, (_, query) in check_queries(models).items()
        if (rows := db.execute(f"from ({query}) order by all").fetchall())
    }
    if offenders:
        raise CheckFailed(offenders)
