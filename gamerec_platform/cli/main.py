"""The entry point: parse a call, run its command, and turn its errors into a sentence and an exit status."""

import argparse
import importlib
import io
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gamerec_platform.model.errors import FormatVersionError, GamerecError, UsageError, explain
from gamerec_platform.outputs.export import FITS, FORMATS, OMISSIONS, ExportOptions


def size(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.lower().split("x")))


def time(text: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":", 2))))


def shares(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split("/")))


def folder(text: str) -> Path:
    if not text or "://" in text:
        raise argparse.ArgumentTypeError("an export is written to a local folder")
    return Path(text).expanduser().resolve()


def add_export_flags(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, ExportOptions()
    add(
        "--clip-seconds",
        type=float,
        metavar="S",
        help=f"default: {usual.clip_seconds:g}; of a selection, a fifth of a clip",
    )
    add("--release", type=name, metavar="NAME", help=f"default: the selection's, or {DEFAULT_RELEASE}")
    add("--selection", type=name, metavar="NAME", help="only this selection's clips, with their captions")
    about_fps = f"slower sessions are left out (default: {usual.fps}, or the rate of a selection's slowest)"
    add("--fps", type=int, metavar="N", help=about_fps)
    add("--size", type=size, metavar="WxH", help="default: the commonest size among the sessions")
    add("--fit", choices=FITS, default=usual.fit, help="for a picture of another shape (default: %(default)s)")
    add("--depth", action="store_true", help="add lossless depth codes, with their constants")
    omissions: dict[str, Any] = {
        "choices": OMISSIONS,
        "nargs": "+",
        "action": "extend",
        "default": [],
        "metavar": "WHAT",
    }
    add("--with", dest="including", help="take these too: typing, menu, black, duplicates", **omissions)
    add("--without", help="leave these out too: idle, unbound-keys", **omissions)
    add("--include-unverified", action="store_true", help="take frames without proof too, if they have no fault")
    add(
        "--split",
        type=shares,
        default="/".join(f"{share:g}" for share in usual.split),
        metavar="TRAIN/VAL/TEST",
        help="shares of each title's sessions (default: %(default)s)",
    )
    add("--seed", type=int, default=usual.seed, metavar="N", help="of the splits (default: %(default)s)")


# Every command and flag. A command's code is the module of its name.
DEFAULT_RELEASE = "default"
LEFT_OUT = ("menus", "idle", "duplicates", "unverified", "short")


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    parse.__name__ = "whole number" if kind is int else "number"
    return parse


def name(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise argparse.ArgumentTypeError(f"{text!r} is empty, or is not printable text")
    return text


class PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # Every other call would wait for it.

        print(f"gamerec {version('gamerec')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gamerec",
        description="Audit, convert, map and document gameplay recordings.",
        epilog="Exit status: 0 done; 1 a session unreadable or a step failed (for audit, withheld too); 2 wrong call.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=PrintVersion, nargs=0, help="show the version, and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        word: str, summary: str, home: bool = True, among: Any = commands, config: bool = True
    ) -> argparse.ArgumentParser:
        own = among.add_parser(
            word, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        if home:
            default = "./gamerec-demo" if word == "demo" else "GAMEREC_HOME, else ./gamerec-home"
            own.add_argument("--home", metavar="DIR", help=f"where gamerec keeps what it derives (default: {default})")
        if config:
            about = "a settings file" + " (default: HOME/gamerec.toml)" * home
            own.add_argument("--config", type=Path, metavar="FILE", help=about)
        return own

    def flags(own: argparse.ArgumentParser, *names: str) -> None:
        shared: dict[str, dict[str, Any]] = {
            "--quick": {"action": "store_true", "help": "decode only stretches; it can withhold, but never certifies"},
            "--workers": {"type": positive(int), "metavar": "N", "help": "sessions at once (default: one a core)"},
            "--no-embed": {"action": "store_true", "help": "run no model: no embeddings, maps or contributions"},
            "--release": {"type": name, "default": DEFAULT_RELEASE, "metavar": "NAME", "help": "default: %(default)s"},
            "--anonymize": {"action": "store_true", "help": 'call the titles "Game 1", "Game 2" and so on'},
            "--layout": {"metavar": "NAME", "help": "read only this layout; `video` takes each video as a session"},
            "--json": {"action": "store_true", "help": "print one JSON object a line"},
        }
        for flag in names:
            own.add_argument(flag, **shared[flag])

    flags(command("demo", "run the packaged sample as two releases, and write their card"), "--no-embed")

    run = command("run", "find the sessions under each source, and materialize what is missing or stale")
    run.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a folder or an s3:// prefix; with none, the home is brought up to date",
    )
    flags(run, "--release", "--layout", "--quick", "--no-embed", "--workers")
    run.add_argument(
        "--repair",
        action=argparse.BooleanOptionalAction,
        help="undo a constant lag or a named convention in the derived tables; it holds until --no-repair",
    )
    run.add_argument(
        "--salvage",
        action=argparse.BooleanOptionalAction,
        help="keep the aligned spans of sessions that are faulty in stretches; it holds until --no-salvage",
    )
    run.add_argument("--supersede", action="store_true", help="take a recording with a known id as its next revision")

    audit = command("audit", "audit recordings on their own, without a home", home=False)
    audit.add_argument("sources", nargs="+", metavar="PATH", help="a folder or an s3:// prefix")
    flags(audit, "--json", "--layout", "--quick", "--workers")
    audit.add_argument("--require", type=Path, metavar="FILE", help="accept or reject the delivery by this brief")
    audit.add_argument(
        "--report", type=Path, metavar="FILE", help="write a page on the delivery; FILE.json, its figures"
    )

    layout = commands.add_parser("layout", help="draft a mapping for an unknown layout")
    guess = command(
        "guess",
        "print a mapping for the recordings in a folder, for --config",
        home=False,
        among=layout.add_subparsers(dest="action", required=True),
    )
    guess.add_argument("folder", metavar="FOLDER", help="one recording or several, on a disk or under an s3:// prefix")
    guess.add_argument("--name", type=name, default="mine", metavar="NAME", help="of the layout (default: %(default)s)")

    flags(command("status", "show what is done, stale or failed"), "--json")

    diff = command("diff", "show what was corrected, made worse, added and removed between two releases")
    diff.add_argument("first", metavar="RELEASE")
    diff.add_argument("second", metavar="RELEASE", help="the same one again compares its sessions' last two revisions")
    flags(diff, "--json")

    sql = command("sql", "run a read-only query on the catalog")
    sql.add_argument("query", metavar="QUERY")
    sql.add_argument("--release", type=name, metavar="NAME", help="query a frozen release's own catalog")
    sql.add_argument("--format", choices=("table", "csv", "json"), default="table", help="default: %(default)s")

    card = command("card", "write a release's dataset card, figures and explorer")
    flags(card, "--release", "--anonymize")
    card.add_argument("--against", type=name, metavar="NAME", help="an earlier release to compare with")
    card.add_argument("--out", type=Path, metavar="DIR", help="default: HOME/cards/RELEASE, or RELEASE~anonymous")

    actions = commands.add_parser("release", help="cut or freeze a release").add_subparsers(
        dest="action", required=True
    )
    cut = command("cut", "make a release from kept sessions, without redoing any of them", among=actions)
    cut.add_argument("name", type=name, metavar="NAME")
    cut.add_argument("--from", dest="source", metavar="RELEASE", help="default: every session in the home")
    cut.add_argument("--where", metavar="SQL", help="a condition on the sessions table")
    cut.add_argument("--max-hours-a-title", type=positive(float), metavar="N", help="take whole sessions up to this")
    command("freeze", "pin a release's sessions and settings for good", among=actions).add_argument(
        "name", metavar="NAME"
    )

    select = command("select", "store the most varied clips that fit a budget; with no rule, pick a stored one again")
    select.add_argument("name", type=name, metavar="NAME")
    select.add_argument("--release", type=name, metavar="NAME", help=f"default: {DEFAULT_RELEASE}")
    select.add_argument("--budget", metavar="30%|10h", help="a share or a length (default: all that can be picked)")
    select.add_argument("--where", metavar="SQL", help="a condition on the clips table")
    select.add_argument("--like", type=name, metavar="TEXT", help="lean toward clips that look like this")
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    select.add_argument("--balance", metavar="COLUMN", help="equal hours for each value, such as of title", **many)
    select.add_argument("--include", choices=LEFT_OUT, help="take these too", **many)
    select.add_argument("--from", dest="source", type=Path, metavar="FILE", help="clip ids: one a line, or in a table")
    select.add_argument(
        "--sheet", type=Path, metavar="FILE", help="write an offline page of the picked and the rejected"
    )
    select.add_argument("--freeze", action="store_true", help="keep it from being picked again")

    view = command("view", "play a session or a clip in Rerun")
    view.add_argument("name", metavar="SESSION|CLIP")
    view.add_argument("--out", type=Path, metavar="FILE.rrd", help="write the recording, and open no viewer")

    search = command("search", "list the clips nearest to a description or an example")
    search.add_argument("text", type=name, nargs="?", metavar="TEXT")
    search.add_argument("--clip", metavar="CLIP", help="in place of a text, this clip's look")
    search.add_argument("--image", type=Path, metavar="FILE", help="or this picture's")
    search.add_argument("--where", metavar="SQL", help="a condition on the clips table")
    flags(search, "--json")
    search.add_argument("--release", metavar="NAME", help="default: every session in the home")
    search.add_argument("--limit", type=positive(int), default=12, metavar="N", help="default: %(default)s")
    search.add_argument("--sheet", type=Path, metavar="FILE", help="also write a contact sheet, as PNG or JPEG")

    inspect = command("inspect", "write one offline page with the evidence for a session's verdict")
    inspect.add_argument("session", metavar="SESSION")
    inspect.add_argument(
        "--at", type=time, metavar="TIME", help="the stretch to preview, as 73.3 or 1:13.3 (default: each fault)"
    )
    inspect.add_argument("--out", type=Path, metavar="FILE", help="default: HOME/inspections/SESSION.html")

    export = command("export", "write a release's clips for training")
    flags(export, "--anonymize")
    export.add_argument("--format", choices=FORMATS, required=True)
    export.add_argument(
        "--out", type=folder, required=True, metavar="DIR", help="a new or empty folder, or this export's, to resume"
    )
    add_export_flags(export)

    publish = command("publish", "write clips, their own card and a manifest of hashes")
    flags(publish, "--anonymize")
    publish.add_argument(
        "--out", type=name, required=True, metavar="DIR|s3://…", help="new, empty, or a publication to replace"
    )
    add_export_flags(publish)
    publish.add_argument("--sign", type=Path, metavar="KEY", help="an Ed25519 private key, in PEM")
    publish.add_argument("--links", type=positive(float), metavar="DAYS", help="add presigned links, for `fetch`")

    verify = command("verify", "name each file of a publication that is changed, missing or extra", False, config=False)
    fetch = command("fetch", "download a publication by its links, and verify it", False, config=False)
    fetch.add_argument("manifest", metavar="MANIFEST", help="its manifest.json, or the link to that")
    fetch.add_argument("--connections", type=positive(int), default=8, metavar="N", help="default: %(default)s")
    for buying in (verify, fetch):
        buying.add_argument("folder", type=Path, metavar="DIR")
        buying.add_argument("--key", type=Path, metavar="FILE", help="the publisher's public key, in PEM")

    remove = command("remove", "take a session, and all that was derived from it, out of the home")
    remove.add_argument("session", metavar="SESSION")
    command("clean", "drop the outputs that nothing refers to")

    worker = command("worker", "take session steps from the cluster's queues")
    worker.add_argument("--queue", choices=("sessions", "embed"), help="default: both")
    at_once = "steps at once (default: one a core for sessions; one with embed)"
    worker.add_argument("--workers", type=positive(int), metavar="N", help=at_once)

    ui = command("ui", "run Dagster's UI and the sensors on the home")
    ui.add_argument("--port", type=positive(int), default=3000, help="default: %(default)s")
    ui.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    return parser


# The entry point: run one command, and turn its errors into a sentence and an exit status.
FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


def _module_of(command: str) -> str:
    """Commands are grouped by what they must import, so that the light ones start quickly."""
    groups = {
        "audit": ("audit", "layout"),
        "sql": ("sql",),
        "looking": ("status", "diff", "search", "view", "inspect"),
        "selecting": ("select",),
        "exporting": ("export", "publish"),
        "buying": ("verify", "fetch"),
        "serving": ("ui", "worker"),
    }
    return next((module for module, commands in groups.items() if command in commands), "running")


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal that cannot show a title must not stop a run
    call = build_parser().parse_args(arguments)
    try:
        return getattr(importlib.import_module(f"{__package__}.{_module_of(call.command)}"), f"{call.command}_command")(
            call
        )
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (GamerecError, OSError) as error:
        print(f"gamerec: {explain(error)}", file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError | FormatVersionError) else FAILED
    except KeyboardInterrupt:
        print(
            "\ngamerec: interrupted. Finished steps are kept; run the command again to go on.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(INTERRUPTED)  # worker threads may be hours from their end, and no output counts until it is whole
