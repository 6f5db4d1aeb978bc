"""A server on loopback that answers chat completions as it is told to, and keeps what it was sent."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gamerec_platform.media.images import decode_image
from tests.servers import HOST


def completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.questions.append(question | {"path": self.path, "key": self.headers["Authorization"]})
        status, body = self.server.answers.pop(0) if self.server.answers else completion("A tiled wall.")
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def chat_server(*answers):
    """It gives these answers first, each a status and a body, and then always the same caption."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        server.url, server.questions, server.answers = f"http://{HOST}:{server.server_port}", [], list(answers)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def pictures_in(question):
    urls = (part["image_url"]["url"] for part in question["messages"][0]["content"] if "image_url" in part)
    return [decode_image(base64.b64decode(url.partition(",")[2])) for url in urls]
