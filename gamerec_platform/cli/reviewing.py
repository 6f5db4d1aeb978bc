"""`gamerec review`."""

from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, validators

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.cli.flags import TEXT_ONLY, USUAL_HOME, HomeFlags
from gamerec_platform.cli.printing import warn
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.server import serve


def review_command(
    *,
    port: Annotated[
        int, Parameter(validator=validators.Number(gte=0, lt=65536)), Parameter(help="0 takes any that is free.")
    ] = 3001,
    author: Annotated[
        str | None, TEXT_ONLY, Parameter(help="The name on your labels. By default it is your login name.")
    ] = None,
    place: HomeFlags = USUAL_HOME,
) -> None:
    CatalogStep(Snapshot.live(place.open())).ensure()

    def announce(address: str) -> None:
        print(address, flush=True)
        warn("Open this address in a browser. It holds the token, so keep it to yourself. Ctrl-C stops the app.")

    with suppress(KeyboardInterrupt):  # That is how it is meant to end, and every decision is on disk by then.
        serve(Desk(place.open, author), port, announce)
    warn("Bringing the labels into the catalog.")
    CatalogStep(Snapshot.live(place.open())).ensure()
