"""`fetch` against a server on loopback that is busy, breaks off or refuses. The waits are noted, and not sat out."""

import hashlib
import json
import random
import threading
from collections import Counter

import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server

from gamerec_platform.outputs.publication import download
from tests.commands import gamerec
from tests.servers import HOST

SECRET = "X-Amz-Signature=secret"
FILES = {f"train/{number}.tar": random.Random(number).randbytes(30_000 - number) for number in range(3)}
LARGEST = "train/0.tar"


def refusal(status, code, message, **headers):
    body = (
        f"<Error><Code>{code}</Code><Message>{message}</Message><CanonicalRequest>{SECRET}</CanonicalRequest></Error>"
    )
    return Response(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


class Server:
    def __init__(self):
        self.files, self.asked, self.waits = dict(FILES), Counter(), []
        self.fate = lambda name, count: None  # an answer in place of the file, or the bytes after which it breaks off
        self.takes_ranges = True

    def __call__(self, environment, respond):
        name = Request(environment).path[1:]
        self.asked[name] += 1
        fate = self.fate(name, self.asked[name])
        if isinstance(fate, Response):
            yield from fate(environment, respond)
            return
        answer = Response(self.files[name])
        if self.takes_ranges:
            answer.make_conditional(environment, True, len(self.files[name]))
        yield b"".join(answer(environment, respond))[:fate]
        if fate is not None:
            environment["werkzeug.socket"].shutdown(2)


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = Server()
    monkeypatch.setattr(download, "sleep", server.waits.append)
    http = make_server(HOST, 0, server, threaded=True)
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    links = {name: f"http://{HOST}:{http.port}/{name}?{SECRET}" for name in (*FILES, "manifest.json")}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    sizes = {name: len(content) for name, content in FILES.items()}
    server.files["manifest.json"] = json.dumps({"files": sizes, "sha256": hashes, "links": links}).encode()

    def fetch(status):
        outcome = gamerec("fetch", links["manifest.json"], tmp_path / "bought", "--connections", 1, status=status)
        assert "secret" not in outcome.out + outcome.err
        return outcome.out + outcome.err

    server.fetch = fetch
    yield server
    http.shutdown()


@pytest.mark.parametrize("busy", ["manifest.json", LARGEST])
def test_a_busy_server_gets_ever_longer_waits(server, busy):
    slow_down = refusal(503, "SlowDown", "Please reduce your request rate.")
    server.fate = lambda name, count: slow_down if name == busy and count <= 5 else None
    assert "503 SERVICE UNAVAILABLE (SlowDown: Please reduce your request rate.); trying again" in server.fetch(0)
    assert [int(wait) for wait in server.waits] == [1, 2, 4, 8]


@pytest.mark.parametrize(("asked", "waits"), [("45", [45, 45]), ("soon", [1]), ("Thu, 01 Jan 2015 00:00:00 GMT", [1])])
def test_too_many_requests_waits_as_long_as_the_server_asks(server, asked, waits):
    too_many = refusal(429, "TooManyRequests", "Slow down", Retry_After=asked)
    server.fate = lambda name, count: too_many if name == LARGEST and count <= 2 else None
    server.fetch(0)
    assert [int(wait) for wait in server.waits] == waits


def test_a_wait_of_an_hour_is_left_to_the_user(server):
    server.fate = lambda name, count: refusal(429, "TooManyRequests", "Slow down", Retry_After="3600")
    assert "asks for a wait of 3,600 s" in server.fetch(1)
    assert server.waits == []


def test_it_goes_on_for_as_long_as_bytes_come(server):
    server.fate = lambda name, count: 100 if name == "manifest.json" else 1000
    assert "Verified" in server.fetch(0)
    assert server.asked[LARGEST] == 30


def test_the_same_bytes_again_are_no_progress(server):
    server.takes_ranges, server.fate = False, lambda name, count: 1000 if name == LARGEST else None
    assert f"not fetched: {LARGEST}: the connection failed" in server.fetch(1)
    assert server.asked == {"manifest.json": 1, LARGEST: 8, "train/1.tar": 1, "train/2.tar": 1}


def test_a_server_that_is_down_is_given_up_once_and_not_for_each_file(server):
    server.fate = lambda name, count: None if name == "manifest.json" else refusal(500, "InternalError", "Try again")
    said = server.fetch(1)
    assert "(InternalError: Try again), after 8 tries" in said and "not tried: 2 more files" in said
    assert 60 < sum(server.waits) < 70
    server.fate = lambda name, count: None
    assert "Verified" in server.fetch(0)


def test_a_refusal_is_shown_in_the_servers_words_and_not_tried_again(server):
    wrong = refusal(400, "AuthorizationQueryParametersError", "expecting &apos;eu-west-1&apos;\x1b[2J")
    server.fate = lambda name, count: wrong if name == LARGEST else None
    assert r"400 BAD REQUEST (AuthorizationQueryParametersError: expecting 'eu-west-1'\x1b[2J)" in server.fetch(1)
    assert set(server.asked.values()) == {1} and len(server.asked) == 4
