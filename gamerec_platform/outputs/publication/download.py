"""Read a link, with patience for a server that is busy or breaks off. No message holds the link, which is a secret."""

import html
import io
import re
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from time import sleep
from typing import BinaryIO

import requests
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader, MaxRetryError

from gamerec_platform.model.errors import GamerecError
from gamerec_platform.model.progress import Progress, printable

# The waits are 0, 1, 2, 4, 8, 16 and 30 s. They start again from the first whenever new bytes have come.
RETRY = Retry(7, status_forcelist=(408, 429, 500, 502, 503, 504), backoff_factor=0.5, backoff_max=30, backoff_jitter=1)
LONGEST_ASKED_WAIT_S = 600
TIMEOUT_S = 60
CHUNK_BYTES = 1 << 18
MOST_MESSAGE_LETTERS = 300
BREAKS = (requests.ConnectionError, requests.Timeout, HTTPError)
ASK_AGAIN = "ask the publisher for a manifest with new links"


class Unavailable(GamerecError):
    """The server is out of reach or busy, which may pass."""

    def __init__(self, cause: str, asked_wait_s: float = 0) -> None:
        super().__init__(cause)
        self.asked_wait_s = asked_wait_s


class Refused(GamerecError):
    """Another try would get the same answer."""


def read_link(link: str, name: str, most: int) -> bytes:
    """Return up to one byte more than is allowed, so that the caller can tell."""
    download(link, name, data := io.BytesIO(), most)
    return data.getvalue()


def download(link: str, name: str, file: BinaryIO, most: int, on_bytes: Callable[[int], object] = int) -> None:
    """Go on from where `file` stands, to the end of the link's content or to one byte past `most`."""
    retry, furthest = RETRY, file.tell()
    while True:
        try:
            return _attempt(link, file, most, on_bytes)
        except Refused as refusal:
            advice = f". Its link has expired; {ASK_AGAIN}" if "expired" in str(refusal).lower() else ""
            raise Refused(f"{name}: {refusal}{advice}") from None
        except Unavailable as failure:
            if file.tell() >= most:
                return
            if file.tell() > furthest:
                retry, furthest = RETRY, file.tell()
            retry = _after_waiting(retry, name, failure)


def _after_waiting(retry: Retry, name: str, failure: Unavailable) -> Retry:
    """Return the tries that are left, once it is time for the next."""
    if failure.asked_wait_s > LONGEST_ASKED_WAIT_S:
        raise Unavailable(f"{name}: {failure}, and asks for a wait of {failure.asked_wait_s:,.0f} s")
    try:
        retry = retry.increment("GET")
    except MaxRetryError:
        raise Unavailable(f"{name}: {failure}, after {len(retry.history) + 1} tries") from None
    if wait_s := max(retry.get_backoff_time(), failure.asked_wait_s):
        Progress().say(f"{name}: {failure}; trying again in {wait_s:.0f} s")
        sleep(wait_s)
    return retry


def _attempt(link: str, file: BinaryIO, most: int, on_bytes: Callable[[int], object]) -> None:
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={file.tell()}-"} if file.tell() else {})
    try:
        with requests.get(link, headers=headers, stream=True, timeout=TIMEOUT_S) as answer:
            if not answer.ok:
                raise _failure_of(answer)
            if answer.status_code != HTTPStatus.PARTIAL_CONTENT:
                on_bytes(-file.tell())
                file.truncate(file.seek(0))
            # read1 gives what has come, where a full chunk would be lost if the connection broke within it.
            while file.tell() <= most and (chunk := answer.raw.read1(CHUNK_BYTES, decode_content=True)):
                on_bytes(file.write(chunk[: most + 1 - file.tell()]))
    except BREAKS as error:
        raise Unavailable(f"the connection failed ({type(error).__name__})") from None
    except requests.RequestException as error:
        raise Refused(f"the request failed ({type(error).__name__})") from None


def _failure_of(answer: requests.Response) -> GamerecError:
    """Only S3's code and message are shown. The rest of its answer repeats what was signed."""
    body = answer.raw.read(CHUNK_BYTES, decode_content=True).decode(errors="replace")
    parts = (re.search(f"<{tag}>([^<]+)<", body) for tag in ("Code", "Message"))
    said = ": ".join(html.unescape(part[1]) for part in parts if part)[:MOST_MESSAGE_LETTERS]
    cause = printable(f"the server answers {answer.status_code} {answer.reason}" + (f" ({said})" if said else ""))
    if not RETRY.is_retry("GET", answer.status_code):
        return Refused(cause)
    with suppress(InvalidHeader):
        return Unavailable(cause, RETRY.get_retry_after(answer.raw) or 0)
    return Unavailable(cause)
