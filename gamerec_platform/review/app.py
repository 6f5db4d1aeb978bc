"""The app's addresses. Each takes one model of a request, and none takes a file's path."""

import json
import mimetypes
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from gamerec_platform.model.errors import GamerecError, UsageError, explain
from gamerec_platform.review import decisions, frames, pages
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.rendering import assets, render

Asked = TypeVar("Asked", bound=BaseModel)
MOST_BODY_BYTES = 32 << 20


def build_app(desk: Desk, token: str) -> Starlette:
    def route(method: str, path: str, shape: type[Asked], answer: Callable[[Desk, Asked], Any]) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                given = await run_in_threadpool(answer, desk, await _read(request, shape))
            except (GamerecError, OSError) as error:
                return _trouble(request, error)
            return given if isinstance(given, Response) else Response(json.dumps(given), media_type="application/json")

        return Route(path, endpoint, methods=[method])

    routes = [
        route("GET", "/", pages.Listing, pages.queue_page),
        route("GET", "/sessions", pages.Listing, pages.sessions_page),
        route("GET", "/session", pages.Visit, pages.session_page),
        route("GET", "/next", pages.Visit, pages.next_page),
        route("GET", "/search", pages.Query, pages.search_page),
        route("GET", "/piece", frames.Piece, frames.piece),
        route("GET", "/still", frames.Place, frames.still),
        route("GET", "/lanes", frames.Place, frames.lanes),
        route("GET", "/frame", frames.Moment, frames.frame_at),
        route("POST", "/stored", decisions.OfSessions, decisions.stored_labels),  # Its list outgrows an address.
        route("POST", "/labels", decisions.LabelChange, decisions.change_labels),
        route("GET", "/rectangles", decisions.OfSession, decisions.stored_rectangles),
        route("POST", "/rectangles", decisions.RectangleChange, decisions.change_title),
        *(_asset(name, content) for name, content in assets().items()),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _asset(name: str, content: bytes) -> Route:
    async def endpoint(_: Request) -> Response:
        return Response(content, media_type=mimetypes.guess_type(name)[0])

    return Route(f"/assets/{name}", endpoint)


async def _read(request: Request, shape: type[Asked]) -> Asked:
    try:
        if request.method != "POST":
            return shape.model_validate(dict(request.query_params))
        body = bytearray()
        async for part in request.stream():
            body += part
            if len(body) > MOST_BODY_BYTES:
                raise UsageError(f"the request is larger than {MOST_BODY_BYTES >> 20} MiB, which is the limit")
        return shape.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "the request")
        is_ours = fault["type"] == "value_error"
        raise UsageError(str(fault["ctx"]["error"]) if is_ours else f"{place}: {fault['msg']}") from error


def _trouble(request: Request, error: Exception) -> Response:
    """As a page for whoever followed a link, and else as a sentence for a page's script to show."""
    status, words = 400 if isinstance(error, UsageError) else 500, explain(error)
    words = words[:1].upper() + words[1:]
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(render("trouble.html", trouble=words), status)
    return PlainTextResponse(words.encode(errors="backslashreplace"), status)
