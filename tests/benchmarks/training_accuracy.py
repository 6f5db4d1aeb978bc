"""Hold an export's turns, flow and masks against the truth: python -m tests.benchmarks.training_accuracy FOLDER"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from gamerec_platform import ClipDataset
from tests.commands import gamerec
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec, draw_spec
from tests.recorder3d.truth import truth

SECONDS, FPS, ROWS = 10, 30, 45


class Errors(NamedTuple):
    flow_px: float  # The median miss on still surfaces.
    flow_known: float  # The share of those that the mask vouches for.
    moving_iou: float


def exported(folder: Path) -> Path:
    gamerec("run", folder / "in", "--home", folder / "home", "--no-embed", status=0)
    flags = ("--whole-stretches", "--depth", "--split", "1/0/0", "--out", folder / "out")
    gamerec("export", "--home", folder / "home", *flags, status=0)
    return folder / "out"


def pixel_errors(spec: Spec, items: list[dict]) -> Errors:
    rows = range(2, ROWS, 10)
    true = truth(spec, [item["first_frame"] + row for item in items for row in rows])
    flow, known, moving = (
        np.concatenate([item[key][rows] for item in items]) for key in ("flow", "flow_mask", "moving")
    )
    misses, is_still = np.linalg.norm(flow - true.flow, axis=1), np.isfinite(true.flow[:, 0])
    iou = (moving & true.moving).sum() / (moving | true.moving).sum()
    return Errors(np.median(misses[is_still & known[:, 0]]), known[:, 0][is_still].mean(), iou)


def look_error(items: list[dict], poses: np.ndarray) -> tuple[float, float]:
    """Return the summed miss as a share of the true turn, and the share of the values that are known."""
    turns = (180 - np.diff(poses[:, 3:5], axis=0)) % 360 - 180
    true = np.concatenate([turns[item["first_frame"] :][:ROWS] for item in items])
    look, known = (np.concatenate([item[key] for item in items]) for key in ("look_deg", "look_deg_mask"))
    return np.abs(look - true)[known].sum() / (np.abs(true)[known].sum() or np.nan), known.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first-seed", type=int, default=40_000)
    parser.add_argument("--sessions", type=int, default=8, help="every other one has no pose")
    args = parser.parse_args()
    seeds, rows = range(args.first_seed, args.first_seed + args.sessions), []
    specs = [draw_spec(f"t{n}", n, "first", (), None, "clip" if n % 2 else "engine", SECONDS, FPS) for n in seeds]
    poses = {spec.name: record(args.folder / "in", spec).pose for spec in specs}
    every = list(ClipDataset(exported(args.folder), rows=ROWS, extras=("flow", "moving")))
    for spec in specs:
        if items := [item for item in every if item["session_id"] == spec.name]:
            pixels = pixel_errors(spec, items) if spec.layout == "engine" else ()
            rows.append([spec.name, spec.layout, *look_error(items, poses[spec.name]), *pixels])
    print(tabulate(rows, ["session", "layout", "look_error", "look_known", *Errors._fields], "github", ".3f"))


if __name__ == "__main__":
    main()
