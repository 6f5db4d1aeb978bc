"""Train the example on a delivery as it came, and on its export: python -m tests.benchmarks.training_worth FOLDER"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

import gamerec_platform
from examples.inverse_dynamics import Pairs, pairs_of, trained
from tests.commands import gamerec
from tests.recorder3d.session import record
from tests.recorder3d.spec import draw_spec

SESSIONS, HELD_OUT_SESSIONS, SECONDS, FPS, SIZE = 12, 3, 12, 30, (64, 36)
FAULTS = ("input-late", "pose-shift", "input-late", "depth-shift")  # One for every third session.
HELD_OUT = "Held out"


def deliver(folder: Path, first_seed: int) -> None:
    """The recorder draws each session's sensitivity from its seed."""
    for place, seed in enumerate(range(first_seed, first_seed + SESSIONS + HELD_OUT_SESSIONS)):
        fault = FAULTS[place // 3] if place < SESSIONS and place % 3 == 0 else None
        record(folder, draw_spec(f"w{seed}", seed, "first", (), fault, "engine", SECONDS, FPS))
        if place >= SESSIONS:
            manifest = folder / f"w{seed}" / "session.json"
            manifest.write_text(manifest.read_text().replace(json.dumps("Breach"), json.dumps(HELD_OUT)))


def as_delivered(folder: Path, is_held_out: bool) -> tuple[Pairs, torch.Tensor]:
    """Return the pairs with their mouse counts, and the turns that their poses give."""
    pictures, counts, turns = [], [], []
    for recording in gamerec_platform.find_recordings(folder):
        if (recording.title == HELD_OUT) == is_held_out:
            whole = recording.read(0, SECONDS * FPS, size=SIZE)
            pictures.append(torch.from_numpy(whole.pictures).permute(0, 3, 1, 2).unfold(0, 2, 1).movedim(4, 1))
            counts.append(whole.rows["mouse_dx"].to_numpy()[:-1])
            turns.append((180 - np.diff(whole.rows["yaw_deg"].to_numpy())) % 360 - 180)
    counted, turned = (torch.tensor(np.concatenate(each), dtype=torch.float32) for each in (counts, turns))
    return (torch.cat(pictures), counted), turned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=60_000)
    args = parser.parse_args()
    delivery, home, out = (args.folder / name for name in ("in", "home", "out"))
    deliver(delivery, args.first_seed)
    gamerec("run", delivery, "--repair", "--no-embed", "--home", home, status=0)
    flags = ("--whole-stretches", "--size", "{}x{}".format(*SIZE), "--hold-out", HELD_OUT, "--split", "1/0/0")
    gamerec("export", *flags, "--out", out, "--home", home, status=0)

    (pictures, _), true = as_delivered(delivery, is_held_out=True)
    sets = {"as delivered": as_delivered(delivery, is_held_out=False)[0], "exported": pairs_of(str(out), "train")}
    rows = [["no turn at all", 0, *[true.abs().mean()] * 3]]
    for name, pairs in sets.items():
        guesses = [trained(pairs, seed)(pictures) for seed in range(3)]
        if name == "as delivered":  # It answers in counts, and is given the factor to degrees that suits the test best.
            factors = torch.linspace(0.01, 0.2, 400)[:, None]
            guesses = [own * factors[(factors * own - true).abs().mean(dim=1).argmin()] for own in guesses]
        rows.append([name, len(pairs[1]), *((own - true).abs().mean() for own in guesses)])
    print(tabulate(rows, ["trained on", "pairs", "error, seed 0", "seed 1", "seed 2"], "github", ".3f"))


if __name__ == "__main__":
    main()
