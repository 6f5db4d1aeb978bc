"""`gamerec inspect`"""

from argparse import Namespace

from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import warn
from gamerec_platform.pipeline.inspection_step import inspection_path, write_inspection


def execute(call: Namespace) -> int:
    home = open_home(call)
    out = call.out or inspection_path(home, call.session)
    lost = write_inspection(home, call.session, call.at, out)
    for fate in lost:
        warn(f"gamerec: {fate}")
    if lost:
        warn(
            "gamerec: the page lacks those pictures. Use `gamerec run` on the files where they are now, then try again."
        )
    print(f"Evidence: {out}")
    return int(bool(lost))
