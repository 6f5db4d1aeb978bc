"""Ask a server that speaks OpenAI's chat completions, such as vLLM, to describe some pictures."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from gamerec_platform.model.errors import GamerecError, UsageError

PATH = "/chat/completions"
RETRY = Retry(
    4,
    read=False,  # A model that is too slow would be so again.
    status_forcelist=(408, 429, 502, 503, 504),
    allowed_methods=("POST",),
    backoff_factor=0.5,
    raise_on_status=False,
)
TIMEOUTS_S = (10, 600)  # To connect, and to answer.
MOST_TOKENS = 160
MOST_MESSAGE_LETTERS = 300


class NoCaption(GamerecError):
    """The server works, and gave no usable text for these pictures."""


@dataclass(frozen=True)
class Server:
    endpoint: str
    model: str
    key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.endpoint)
        except ValueError as error:
            raise UsageError(f"--endpoint is no URL: {error}") from None
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise UsageError("--endpoint is a URL such as http://127.0.0.1:8000/v1, with no user and no query")

    @property
    def url(self) -> str:
        base = self.endpoint.rstrip("/").removesuffix(PATH)
        return base + PATH if urlsplit(base).path else f"{base}/v1{PATH}"

    def describe(self, jpegs: Sequence[bytes], prompt: str) -> str:
        urls = (f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs)
        content = [
            *({"type": "image_url", "image_url": {"url": url}} for url in urls),
            {"type": "text", "text": prompt},
        ]
        question = {"model": self.model, "messages": [{"role": "user", "content": content}], "max_tokens": MOST_TOKENS}
        answer = self._post(question | {"temperature": 0, "stream": False})
        try:
            choice = answer.json()["choices"][0]
            text = " ".join((choice["message"]["content"] or "").split())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise GamerecError(f"{self.url} gave no chat completion: {answer.text[:MOST_MESSAGE_LETTERS]}") from None
        if choice.get("finish_reason") == "length":  # Its last sentence was cut off.
            text = text[: text.rfind(". ") + 1]
        if not text:
            raise NoCaption("the model wrote no whole sentence")
        return text

    def _post(self, question: object) -> requests.Response:
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        with requests.Session() as session:
            session.mount(self.url, HTTPAdapter(max_retries=RETRY))
            try:
                # A redirect would take the pictures to a server that the user has not named.
                answer = session.post(
                    self.url, json=question, headers=headers, timeout=TIMEOUTS_S, allow_redirects=False
                )
            except requests.RequestException as error:
                raise GamerecError(f"{self.url} did not answer ({type(error).__name__})") from None
        if answer.status_code != HTTPStatus.OK:
            raise GamerecError(f"{self.url} answered {answer.status_code}: {answer.text[:MOST_MESSAGE_LETTERS]}")
        return answer
