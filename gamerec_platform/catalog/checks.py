"""What must hold before a new catalog replaces the old one."""

from collections.abc import Sequence

import duckdb

from gamerec_platform.catalog.models import Model
from gamerec_platform.catalog.quoting import identifier
from gamerec_platform.errors import StepError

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


def run_checks(db: duckdb.DuckDBPyConnection, models: Sequence[Model]) -> None:
    """Runs the models of checks/, and checks the grain of every model that declares one."""
    queries = {model.name: f"from {model.name}" for model in models if model.layer == "checks"}
    for model in models:
        if grain := ", ".join(map(identifier, model.grain)):
            queries[f"{model.name}_are_unique"] = f"select {grain} from {model.name} group by all having count(*) > 1"
    offenders = {
        check: ["/".join(map(str, row)) for row in rows]
        for check, query in queries.items()
        if (rows := db.execute(f"from ({query}) order by all").fetchall())
    }
    if offenders:
        raise CheckFailed(offenders)
