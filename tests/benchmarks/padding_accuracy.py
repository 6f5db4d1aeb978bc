"""Hold padding and copies against the truth: python -m tests.benchmarks.padding_accuracy FOLDER [--also SESSIONS]

It records honest and padded sessions, and plants copies and loops of the honest ones. `--also` names a folder with
more honest sessions. Exits 1 if a target is missed.
"""

import argparse
import json
import shutil
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

from gamerec_platform.outputs.new_play import length_s
from tests.benchmarks.audit_freedoom import HELD_OUT_LEVELS
from tests.commands import gamerec, query
from tests.copies import WHOLE, pictures_of
from tests.recorder.capture import capture
from tests.recorder.media import write_video
from tests.recorder.screen_layouts import clip
from tests.recorder3d.padder import PADDINGS, PLAYS_FOR_S
from tests.recorder3d.session import record_here
from tests.recorder3d.spec import RIGS, draw_effects, draw_spec

SECONDS, COPY_S, ROUNDS = 20, 15, 4
COPIES = ("shrunk", "mirrored", "cropped", "loop")
FLAGGED = (
    "select session_id, start_s, end_s from padding union all select session_id, start_s, end_s from shared_footage"
)


def record_honest(folder, seed):
    """Every third one is of Freedoom."""
    rng, name = np.random.default_rng(seed), f"honest-{seed}"
    if seed % 3 == 0:
        level = str(rng.choice(HELD_OUT_LEVELS))
        clip(folder, capture(name, level, level, seed, SECONDS * 30))
    else:
        rig = str(rng.choice(RIGS))
        record_here(folder, draw_spec(name, seed, rig, draw_effects(rng, rig), None, "clip", SECONDS))


def record_padded(folder, seed):
    kind, rng = PADDINGS[seed % len(PADDINGS)], np.random.default_rng(seed)
    rig = str(rng.choice(("first", "orbit")))
    effects = (*draw_effects(rng, rig, interludes=False), kind)
    spec = draw_spec(f"{kind}-{seed}", seed, rig, effects, None, "clip", SECONDS, fps=30)
    record_here(folder, replace(spec, layout="engine") if seed // len(PADDINGS) % 2 else spec)


def plant(folder, kind, video, seed):
    """Return the copy's name, and the time from which it holds nothing new."""
    rng, box = np.random.default_rng([seed, COPIES.index(kind)]), WHOLE
    if kind == "cropped":
        side = rng.uniform(0.7, 0.95)
        left, top = rng.uniform(0, 1 - side, 2)
        box = (left, top, left + side, top + side)
    pictures, fps = pictures_of(video, (192, 108) if kind == "shrunk" else (288, 162), box)
    length = round((rng.uniform(3, 8) if kind == "loop" else COPY_S) * fps)
    pictures = pictures[rng.integers(max(len(pictures) - length, 1)) :][:length]
    if kind == "loop":
        pictures = np.concatenate([pictures] * ROUNDS)
    if kind == "mirrored":
        pictures = pictures[:, :, ::-1]
    if kind == "shrunk" and fps > 45:
        pictures, fps = pictures[::2], fps / 2
    write_video(folder / kind / f"{seed}.mp4", np.ascontiguousarray(pictures), fps, crf=30)
    return f"{kind}.{seed}", float(length / fps) if kind == "loop" else 0


def found_s(spans, start_s, end_s):
    return length_s((max(start, start_s), min(end, end_s)) for start, end in spans if end > start_s and start < end_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--also", type=Path, nargs="*", default=[])
    parser.add_argument("--honest", type=int, default=24)
    parser.add_argument("--padded", type=int, default=16)
    parser.add_argument("--first-seed", type=int, default=40_000)
    args = parser.parse_args()

    folder, first = args.folder.resolve(), args.first_seed
    shutil.rmtree(home := folder / "home", ignore_errors=True)
    with ProcessPoolExecutor(2) as pool:
        if not (folder / "recorded").exists():
            list(pool.map(partial(record_honest, folder / "honest"), range(first, first + args.honest)))
            list(pool.map(partial(record_padded, folder / "padded"), range(first + 1000, first + 1000 + args.padded)))
            (folder / "recorded").touch()
        videos = sorted(video for root in (folder / "honest", *args.also) for video in root.rglob("*.mp4"))
        seeds = range(first, first + len(videos))
        planted = {kind: dict(pool.map(partial(plant, folder, kind), videos, seeds)) for kind in COPIES}
    gamerec("run", folder / "honest", *args.also, folder / "padded", "--home", home, "--no-embed")

    totals, flagged = defaultdict(lambda: np.zeros(2)), defaultdict(list)
    for name, *span in query(home, FLAGGED):
        flagged[name].append(span)
    for name, seconds in query(
        home, "select session_id, duration_s from sessions where session_id in (select session_id from clips)"
    ):
        kind = name.partition("-")[0]
        start_s = PLAYS_FOR_S if kind in PADDINGS else 0
        totals[kind if kind in PADDINGS else "honest"] += found_s(flagged[name], start_s, seconds), seconds - start_s
    for kind, starts_s in planted.items():
        report = folder / f"{kind}.json"
        against = ("--home", home) if kind != "loop" else ()
        sessions = gamerec(
            "audit", folder / kind, "--layout", "video", "--report", report, "--json", *against
        ).json_lines()
        figures = json.loads(report.read_text())
        for session in sessions[:-1]:
            name, seconds = session["session_id"], session["duration_s"]
            rows = figures["padding" if kind == "loop" else "repeats"]
            spans = [(row["start_s"], row["end_s"]) for row in rows if row["session_id"] == name]
            totals[kind] += found_s(spans, starts_s[name], seconds), seconds - starts_s[name]

    honest = totals.pop("honest")
    every = sum(totals.values())
    rows = [
        (kind, *each, each[0] / each[1]) for kind, each in (*totals.items(), ("all planted", every), ("honest", honest))
    ]
    print(tabulate(rows, ("footage", "seconds flagged", "of", "share"), "github", floatfmt=("", ".0f", ".0f", ".1%")))
    return 0 if every[0] >= 0.95 * every[1] and honest[0] < 0.01 * honest[1] else 1


if __name__ == "__main__":
    sys.exit(main())
