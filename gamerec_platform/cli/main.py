"""The entry point: run one command, and turn its errors into a sentence and an exit status."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from gamerec_platform.cli.parser import build_parser
from gamerec_platform.errors import FormatVersionError, GamerecError, UsageError, explain

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal that cannot show a title must not stop a run
    call = build_parser().parse_args(arguments)
    try:
        return importlib.import_module(f"gamerec_platform.cli.{call.command}").execute(call)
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
