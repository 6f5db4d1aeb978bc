"""The real command, serving a home on loopback."""

import re
import signal
import subprocess
import sys
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import dataclass

import requests

from gamerec_platform.media.images import decode_image
from gamerec_platform.store.home import Home
from tests.servers import started, wait_for

MARKUP = "../</script><img src=x onerror='throw 1'> & {{ 1 + 1 }}"


@dataclass(frozen=True)
class App:
    address: str
    process: subprocess.Popen | None = None

    def interrupt(self):
        """Press Ctrl-C, and return the exit status."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(300)

    def get(self, path, headers=None, **query):
        return requests.get(self.address + path, query, headers=headers, timeout=300)

    def post(self, path, headers=None, **body):
        return requests.post(self.address + path, json=body, headers=headers, timeout=300)

    def content(self, session):
        """The revision that a session's page shows."""
        return re.search(r'"content": "(\w+)"', self.get("session", session=session).text)[1]

    def label(self, session, kind, start, end, **more):
        span = {"session_id": session, "start_frame": start, "end_frame": end, "content": self.content(session)}
        return self.post("labels", add=[span | {"kind": kind} | more])


@contextmanager
def reviewing(home, *flags):
    """It ends by a kill, so whatever is found afterwards was on disk."""
    log = home.with_name("review.log")
    command = [sys.executable, "-m", "gamerec_platform", "review", "--port", 0, "--home", home, *flags]
    with started(command, log) as process:
        wait_for(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, "gamerec review")
        assert process.poll() is None, log.read_text()
        yield App(re.search(r"^http://\S+", log.read_text(), re.M)[0], process)
    assert "Traceback" not in log.read_text(), log.read_text()


def picture_at(address):
    return decode_image(b64decode(address.partition(",")[2]))


def stored(home, session):
    return [(each.kind, each.start_frame, each.end_frame, each.value) for each in Home.open(home).labels_of(session)]
