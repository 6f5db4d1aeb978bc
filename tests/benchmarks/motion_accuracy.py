"""Hold motion from the picture against motion from the pose: python -m tests.benchmarks.motion_accuracy FOLDER

Sessions that FOLDER already holds are not recorded again. Exits 1 if a target is missed.
"""

import argparse
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import duckdb
from tabulate import tabulate

from tests.benchmarks import audit_second_engine as second_engine
from tests.benchmarks.audit_accuracy import recorded
from tests.commands import gamerec

PAIRS = """
create view pairs as select
    seen.title as camera, truth.motion_class as true_class,
    -- A share of almost nothing says little, so a window that hardly turns is held against 1° a second.
    abs(estimate.angular_rate_dps - truth.angular_rate_dps) / greatest(truth.angular_rate_dps, 1) as error,
    coalesce(estimate.motion_class = truth.motion_class, false) as is_right
from posed.motion_windows as truth
join plain.sessions as seen on split_part(seen.session_id, '.', 2) = truth.session_id
left join plain.motion_windows as estimate
    on estimate.session_id = seen.session_id and estimate.start_frame = truth.start_frame
where truth.source = 'pose'
"""
FIGURES = """
select coalesce({0}, 'all'), count(*), count(error), median(coalesce(error, 1)), avg(is_right::int)
from pairs group by rollup({0}) order by {0} nulls last
"""
HEADERS = ("windows", "estimated", "median error of the rate", "right class")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessions", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=30_000)
    args = parser.parse_args()

    folder, work = args.folder.resolve() / "held-out", args.folder.resolve() / "motion"
    sound = map(second_engine.draw, range(args.first_seed, args.first_seed + 4 * args.sessions, 2))
    specs = [spec for spec in sound if spec.layout == "engine"][: args.sessions]
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(partial(recorded, folder), specs))
    shutil.rmtree(work, ignore_errors=True)
    for spec in specs:
        (work / "videos" / spec.rig).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / spec.name / "video/prehud.mp4", work / "videos" / spec.rig / f"{spec.name}.mp4")
    gamerec("run", *(folder / spec.name for spec in specs), "--no-embed", "--home", work / "posed")
    gamerec("run", work / "videos", "--layout", "video", "--no-embed", "--home", work / "plain", status=0)

    with duckdb.connect() as db:
        for home in ("posed", "plain"):
            path = str(work / home / "catalog.duckdb").replace("'", "''")
            db.execute(f"attach '{path}' as {home} (read_only)")
        db.execute(PAIRS)
        for group in ("camera", "true_class"):
            rows = db.execute(FIGURES.format(group)).fetchall()
            print(tabulate(rows, (group, *HEADERS), "github", floatfmt=".1%"), end="\n\n")
    *_, error, right = rows[-1]
    return 0 if error <= 0.2 and right >= 0.75 else 1


if __name__ == "__main__":
    sys.exit(main())
