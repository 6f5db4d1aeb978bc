"""The app's pages."""

from typing import Annotated
from urllib.parse import urlencode

from pydantic import Field, StringConstraints
from starlette.responses import HTMLResponse, RedirectResponse

from gamerec_platform.build.snapshot import FinishedSession
from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.model.recording import Frozen
from gamerec_platform.outputs.inspection.charts import Axis, lag_charts
from gamerec_platform.outputs.inspection.page import MOST_FINDINGS, facts, verdict_sentence
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.queue import EVERYTHING, Row, open_queue, session_beside
from gamerec_platform.review.reel import PIECE_FRAMES
from gamerec_platform.review.rendering import render
from gamerec_platform.review.searching import clip_columns, search
from gamerec_platform.review.timeline import timeline

PAGE_ROWS = 100
MOST_TILES = 1000
Count = Annotated[int, Field(ge=0, lt=1 << 31)]
Stripped = Annotated[str, StringConstraints(strip_whitespace=True)]


class Listing(Frozen):
    show: str = EVERYTHING
    named: Stripped = ""
    page: Count = Field(1, ge=1)


class Visit(Frozen):
    session: str
    start: Count = 0
    end: Count | None = None  # With an end, the stretch is marked.
    show: str = EVERYTHING
    rank: Count | None = None  # Its place in the queue, if it was opened from there.
    backward: bool = False


class Query(Frozen):
    text: Stripped = ""
    where: Stripped = ""
    limit: int = Field(48, ge=1, le=MOST_TILES)


def item_address(item: Row, show: str) -> str:
    place = {"session": item["session_id"], "start": item["start_frame"], "end": item["end_frame"]}
    return f"session?{urlencode(place | {'show': show, 'rank': item['rank']})}"


def queue_page(desk: Desk, asked: Listing) -> HTMLResponse:
    with open_queue(desk.open_home()) as queue:
        filters, items = queue.filters(), queue.open_items(asked.show, PAGE_ROWS + 1, (asked.page - 1) * PAGE_ROWS)
    if asked.show not in filters:
        raise UsageError(f"the queue has no list {asked.show!r}")
    listed = {"items": items[:PAGE_ROWS], "has_more": len(items) > PAGE_ROWS, "item_address": item_address}
    return HTMLResponse(render("queue.html", filters=filters, **listed, **dict(asked)))


def sessions_page(desk: Desk, asked: Listing) -> HTMLResponse:
    with open_queue(desk.open_home()) as queue:
        found = queue.sessions(asked.named, PAGE_ROWS + 1, (asked.page - 1) * PAGE_ROWS)
    listed = {"sessions": found[:PAGE_ROWS], "has_more": len(found) > PAGE_ROWS}
    return HTMLResponse(render("sessions.html", **listed, **dict(asked)))


def next_page(desk: Desk, asked: Visit) -> RedirectResponse:
    """After the last one comes the list again."""
    home = desk.open_home()
    if asked.rank is None:
        session = session_beside(home, asked.session, asked.backward)
        return RedirectResponse("sessions" if session is None else f"session?{urlencode({'session': session})}")
    with open_queue(home) as queue:
        now = queue.find(asked.session, asked.start, asked.end, asked.rank)
        item = queue.beside(asked.show, now["rank"] if now else 0, asked.backward)
    return RedirectResponse(item_address(item, asked.show) if item else f"./?{urlencode({'show': asked.show})}")


def session_page(desk: Desk, asked: Visit) -> HTMLResponse:
    home = desk.open_home()
    reel = desk.reel(home, asked.session)
    subject, session = reel.subject, FinishedSession(home.session(asked.session), reel.outputs)
    frames, item, data = subject.clock.frames, None, None
    if asked.rank is not None:
        with open_queue(home) as queue:
            item = queue.find(asked.session, asked.start, asked.end, asked.rank)
    if frames:
        start = reel.stretch(asked.start, 1).start
        data = {
            "id": asked.session,
            "title": subject.settings.title,
            "content": session.revision.content,
            "frames": frames,
            "fps": subject.clock.fps,
            "hasDepth": bool(subject.audit["has_depth"]),
            "pieceFrames": PIECE_FRAMES,
            "laneFrames": reel.lane_frames,
            "start": start,
            "end": None if asked.end is None else min(max(asked.end, start + 1), frames),
            "timeline": timeline(reel),
        }
    page = render(
        "session.html",
        data=data,
        audit=subject.audit,
        facts=facts(subject),
        why=item["why"] if item else verdict_sentence(subject),
        is_kept=session.is_kept,
        findings=subject.findings[:MOST_FINDINGS],
        findings_left_out=len(subject.findings[MOST_FINDINGS:]),
        charts=lag_charts(subject),
        axis=Axis(subject.clock, 0, frames),
        has_depth_lag=bool(reel.depth_lags.any()),
        show=asked.show,
        place=asked.model_dump(exclude={"backward"}, exclude_none=True),
    )
    return HTMLResponse(page)


def search_page(desk: Desk, asked: Query) -> HTMLResponse:
    """A wrong condition is shown with the form, so that it can be mended."""
    tiles, matches, trouble = list[Row](), 0, ""
    if asked.text or asked.where:
        try:
            tiles, matches = search(desk, asked.text, asked.where, asked.limit)
        except GamerecError as error:
            trouble = str(error)
    found = {"tiles": tiles, "matches": matches, "trouble": trouble, "columns": clip_columns(desk.open_home())}
    return HTMLResponse(render("search.html", asked=asked, most=MOST_TILES, **found), 400 if trouble else 200)
