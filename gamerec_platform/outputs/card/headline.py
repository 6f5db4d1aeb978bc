"""The length that a card leads with: what is proved, with the rest beside it."""

from gamerec_platform.model.wording import duration
from gamerec_platform.outputs.card.data import Row


def proof_in_words(totals: Row) -> str:
    """`totals` has the hours of a row of `release_stats`."""
    proved, unproved, untested = (
        duration(totals[f"{name}_hours"], totals["hours"]) for name in ("proved", "unproved", "untested")
    )
    if not totals["hours"]:
        return "no gameplay"
    if totals["proved_hours"] is None:
        return f"{untested} of gameplay, none of it tested frame by frame"
    rest = []
    if totals["unproved_hours"]:
        rest.append(f"{unproved} that is not proved")
    if totals["untested_hours"]:
        rest.append(f"{untested} that was not tested frame by frame")
    return f"{proved} of proved gameplay" + (f", beside {' and '.join(rest)}" if rest else "")
