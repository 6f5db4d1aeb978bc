"""Run a server so that none of its processes outlives this one, even if this one is killed.

A small keeper stands between the two. It hears of our end when its standard input closes.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

GRACE_S = 20


def run_kept(command: list[str], folder: Path, variables: Mapping[str, str], lock: int) -> int:
    """Return the server's exit status. The keeper holds the descriptor `lock` until the server's last process ends."""
    keeper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *command],
        stdin=subprocess.PIPE,
        cwd=folder,
        env=variables,
        pass_fds=[lock],
        start_new_session=True,
    )
    lifeline = keeper.stdin
    assert lifeline
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: lifeline.close())
    return keeper.wait()


def keep(command: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job ignores it, and so would the server.
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    is_stopped = threading.Event()

    def kill_all() -> None:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)

    def stop_with_the_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        is_stopped.set()
        server.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_S)
        kill_all()

    threading.Thread(target=stop_with_the_parent, daemon=True).start()
    status = server.wait()
    kill_all()
    return 0 if is_stopped.is_set() else int(status != 0)


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1:]))
