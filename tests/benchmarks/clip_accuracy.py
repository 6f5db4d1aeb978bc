"""Hold menus, typing and a pick against the truth: python -m tests.benchmarks.clip_accuracy FOLDER

Sessions that FOLDER already holds are not recorded again. Exits 1 if a target is missed.
"""

import argparse
import json
import shutil
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

from gamerec_platform.contribution import vendi_of
from gamerec_platform.model.settings import ContributionSettings
from tests.benchmarks import audit_second_engine as second_engine
from tests.benchmarks.audit_accuracy import recorded
from tests.commands import gamerec, query
from tests.copies import copy_of
from tests.recorder3d.play import play
from tests.recorder3d.world import World

COPIES, RANDOM_PICKS = 12, 20
VECTORS = """
select clip_id, list(rgb_embedding) from clips
join clip_samples using (clip_id, session_id) join samples using (session_id, frame)
where rgb_embedding is not null and menu_share < 0.5 and duplicate_of is null and duration_s >= 2
group by all order by 1
"""


def is_away(spec):
    """For each frame, whether it falls in the interlude."""
    game = play(spec, World(spec.world, spec.rng("world")))
    return game.away[game.shown(np.arange(spec.frames))]


def menus(home, specs):
    truth, flagged = [], []
    for spec in specs:
        if rows := query(home, "select is_menu from frames where session_id = ? order by frame", spec.name):
            truth += (is_away(spec) & bool({"menu", "loading"} & {*spec.effects})).tolist()
            flagged += [bool(flag) for (flag,) in rows]
    truth, flagged = np.array(truth), np.array(flagged)
    yield "menu and loading frames flagged", flagged[truth].sum(), truth.sum(), 0.9, 1
    yield "other frames flagged", flagged[~truth].sum(), (~truth).sum(), 0, 0.01


def typing(home, specs, out):
    flags = ("--format", "webdataset", "--clip-seconds", 1, "--size", "32x18", "--include-unverified")
    presses = {}
    for name, more in (("all", ("--with", "typing")), ("rest", ())):
        gamerec("export", "--home", home, "--out", out / name, *flags, *more, status=0)
        presses[name] = list(_presses(out / name))
    typed = {spec.name: is_away(spec) & ("typing" in spec.effects) for spec in specs}
    before, after = (
        np.bincount([typed[s][k : k + 2].all() for s, k in own if s in typed], minlength=2) for own in presses.values()
    )
    yield "typed keystrokes gone from the export", before[1] - after[1], before[1], 0.98, 1
    yield "play's keystrokes gone", before[0] - after[0], before[0], 0, 0.01


def _presses(export):
    for shard in export.rglob("*.tar"):
        with tarfile.open(shard) as tar:
            for clip in (json.load(tar.extractfile(member)) for member in tar if member.name.endswith(".json")):
                for frame, keys in zip(clip["rows"]["frame"], clip["rows"]["keys_down"], strict=True):
                    yield from [(clip["session_id"], frame)] * len(keys or ())


def selection(home):
    gamerec("select", "best", "--budget", "30%", "--include", "unverified", "--home", home, status=0)
    picked = {name for (name,) in query(home, "select clip_id from selection_clips")}
    yield "picked clips that are planted copies", sum(".copy" in name for name in picked), len(picked), 0, 0
    names, samples = zip(*query(home, VECTORS), strict=True)
    vectors = np.array([(total := np.sum(own, axis=0)) / np.linalg.norm(total) for own in samples], np.float32)
    is_picked, random = np.isin(names, list(picked)), np.random.default_rng(1)
    draws = [is_picked, *(random.permutation(is_picked) for _ in range(RANDOM_PICKS))]
    own, *others = (vendi_of(vectors[rows], ContributionSettings().kernel_scale) for rows in draws)
    print(f"Vendi score {own:.1f}; random picks of as many clips {min(others):.1f} to {max(others):.1f}\n")
    yield "random picks beaten", sum(own > other for other in others), RANDOM_PICKS, 1, 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sessions", type=int, default=100)
    parser.add_argument("--typists", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=30_000)
    parser.add_argument("--no-embed", action="store_true", help="leave the selection out")
    args = parser.parse_args()

    folder, work, first = args.folder.resolve() / "held-out", args.folder.resolve() / "clips", args.first_seed
    specs = list(map(second_engine.draw, range(first, first + 2 * args.sessions, 2)))
    drawn = map(second_engine.draw, range(first + 1000, first + 1000 + 2 * args.typists, 2))
    specs += [replace(spec, name=f"t{spec.seed}", effects=("typing",), fps=30, layout="clip") for spec in drawn]
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(partial(recorded, folder), specs))
    shutil.rmtree(work, ignore_errors=True)
    for number, spec in enumerate(specs[:COPIES]):
        video = next((folder / spec.name).rglob("*.mp4"))
        copy_of(video, work / f"copies/copy{number}.mp4", skip_s=number % 4 * 0.7, halved=spec.fps == 60)
    (config := work / "gamerec.toml").write_text("samples.at_least = 3\nclips.max_s = 5\n")
    shared = ("--home", home := work / "home", "--config", config, *["--no-embed"] * args.no_embed)
    gamerec("run", *(folder / spec.name for spec in specs), *shared)
    gamerec("run", work / "copies", "--layout", "video", *shared, status=0)

    figures = [*menus(home, specs), *typing(home, specs, work), *(() if args.no_embed else selection(home))]
    rows = [
        (name, f"{part} of {whole}", f"{part / whole:.2%}", low <= part / whole <= high)
        for name, part, whole, low, high in figures
    ]
    print(tabulate(rows, ("figure", "count", "share", "met"), "github"))
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
