"""The entry point: find the command, run it, and turn its errors into a sentence and an exit status."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from functools import cache

from cyclopts import App, CycloptsError, Parameter

from gamerec_platform.model.errors import FormatVersionError, GamerecError, UsageError, explain

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130
# A command is the function of its name in this module of the package, which is imported only when it is called.
COMMANDS = {
    "demo": ("running", "Run the packaged sample as two releases, and write their card."),
    "run": ("running", "Find the sessions under each source, and materialize what is missing or stale."),
    "audit": ("auditing", "Audit recordings on their own, without a home."),
    "layout guess": ("auditing", "Print a mapping for the recordings in a folder, for --config."),
    "status": ("looking", "Show what is done, stale or failed."),
    "inspect": ("looking", "Write one offline page with the evidence for a session's verdict."),
    "view": ("looking", "Play a session or a clip in Rerun."),
    "review": ("reviewing", "Watch sessions in a browser, and exclude, accept or tag their stretches."),
    "sql": ("querying", "Run a read-only query on the catalog."),
    "search": ("looking", "List the clips nearest to a description or an example."),
    "label": ("labelling", "Exclude, accept or tag a stretch of a session. Or import, delete or list labels."),
    "caption": ("captioning", "Have your own vision-language server describe each clip."),
    "select": ("selecting", "Store the most varied clips that fit a budget. With no rule, pick a stored one again."),
    "release cut": ("releasing", "Make a release from kept sessions, without redoing any of them."),
    "release freeze": ("releasing", "Pin a release's sessions and settings for good."),
    "diff": ("looking", "Show what was corrected, made worse, added and removed between two releases."),
    "card": ("releasing", "Write a release's dataset card, figures and explorer."),
    "export": ("exporting", "Write a release's clips for training."),
    "publish": ("exporting", "Write clips, their own card and a manifest of hashes."),
    "fetch": ("buying", "Download a publication by its links, and verify it."),
    "verify": ("buying", "Name each file of a publication that is changed, missing or extra."),
    "remove": ("running", "Take a session, and all that was derived from it, out of the home."),
    "clean": ("running", "Drop the outputs that nothing refers to."),
    "ui": ("serving", "Run Dagster's UI and the sensors on the home."),
    "worker": ("serving", "Take session steps from the cluster's queues."),
}
GROUPS = {"layout": "Draft a mapping for an unknown layout.", "release": "Cut or freeze a release."}
EXIT_STATUS = "Exit status: 0 done; 1 a session unreadable or a step failed (for audit, withheld too); 2 wrong call."


def _version() -> str:
    from importlib.metadata import version  # Every other call would wait for it.

    return f"gamerec {version('gamerec')}"


def build_app() -> App:
    app = App(
        name="gamerec",
        help="Audit, convert, map and document gameplay recordings.",
        help_epilogue=EXIT_STATUS,
        help_format="plaintext",
        version=_version,
        # Users' text stays text, even where it looks like JSON.
        default_parameter=Parameter(
            negative=(), consume_multiple=True, allow_repeating=True, json_list=False, json_dict=False
        ),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for order, (words, (module, summary)) in enumerate(COMMANDS.items()):
        group, _, word = words.rpartition(" ")
        if group and group not in app:
            app.command(App(name=group, help=GROUPS[group], sort_key=order))
        owner = app[group] if group else app
        owner.command(f"{__package__}.{module}:{word}_command", name=word, help=summary, sort_key=order)
    app.register_install_completion_command(help="Set your shell up to complete gamerec's commands and flags.")
    return app


@cache
def _collect_less() -> None:
    """A large home is millions of objects that last to the command's end, and each full collection visits them all."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A terminal that cannot show a title must not stop a run.
    _collect_less()
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = build_app()(words, exit_on_error=False, print_error=False) or 0
        return WRONG_CALL if " ".join(words) in ("", *GROUPS) else status  # Those only print the help.
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except CycloptsError as error:
        print(f"gamerec: {error}", file=sys.stderr)
        return WRONG_CALL
    except (GamerecError, OSError) as error:
        print(f"gamerec: {explain(error)}", file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError | FormatVersionError) else FAILED
    except KeyboardInterrupt:
        print("\ngamerec: interrupted. Finished steps are kept; run the command again to go on.", file=sys.stderr)
        sys.stderr.flush()
        os._exit(INTERRUPTED)  # Worker threads may be hours from their end, and no output counts until it is whole.
