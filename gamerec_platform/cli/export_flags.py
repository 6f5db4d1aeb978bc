"""The flags of `gamerec export`."""

import argparse
from pathlib import Path

from gamerec_platform.export.options import FORMATS, OMISSIONS, ExportOptions


def size(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.lower().split("x")))


def shares(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split("/")))


def folder(text: str) -> Path:
    if not text or "://" in text:
        raise argparse.ArgumentTypeError("an export is written to a local folder")
    return Path(text).expanduser().resolve()


def add_export_flags(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, ExportOptions()
    add("--format", choices=FORMATS, required=True)
    add("--out", type=folder, required=True, metavar="DIR", help="a new or empty folder, or this export's, to resume")
    add("--clip-seconds", type=float, default=usual.clip_seconds, metavar="S", help="default: %(default)g")
    add("--fps", type=int, default=usual.fps, metavar="N", help="slower sessions are left out (default: %(default)s)")
    add("--size", type=size, metavar="WxH", help="default: the commonest size among the sessions")
    add("--depth", action="store_true", help="add lossless depth codes, with their constants")
    add("--without", choices=OMISSIONS, nargs="+", action="extend", default=[], help="what to leave out")
    add("--include-unverified", action="store_true", help="take unverified sessions too")
    add(
        "--split",
        type=shares,
        default="/".join(f"{share:g}" for share in usual.split),
        metavar="TRAIN/VAL/TEST",
        help="shares of each title's sessions (default: %(default)s)",
    )
    add("--seed", type=int, default=usual.seed, metavar="N", help="of the splits (default: %(default)s)")
