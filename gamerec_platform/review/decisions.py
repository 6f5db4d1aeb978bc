"""The requests that read and change labels and rectangles. Each change answers with the one that undoes it."""

from typing import Any

from gamerec_platform.home.labels import add_labels, delete_labels, finished_session
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.labels import Statement
from gamerec_platform.model.recording import Frozen
from gamerec_platform.model.settings import Blanks
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.rectangles import change_rectangles
from gamerec_platform.store.home import Home


class Seen(Statement):
    content: str  # The revision that the curator was looking at.
    restores: str | None = None  # The id that it had before it was deleted.


class LabelChange(Frozen):
    add: tuple[Seen, ...] = ()
    delete: tuple[str, ...] = ()


class RectangleChange(Frozen):
    session_id: str
    add: Blanks = ()
    remove: Blanks = ()


class OfSessions(Frozen):
    sessions: tuple[str, ...]


class OfSession(Frozen):
    session: str


def change_labels(desk: Desk, change: LabelChange) -> dict[str, Any]:
    if bool(change.add) == bool(change.delete):
        raise UsageError("a change either adds labels or deletes them")
    home = desk.open_home()
    if change.delete:
        gone = delete_labels(home, change.delete)
        fields = {*Statement.model_fields, "content"}
        return {"undo": {"add": [each.model_dump(include=fields) | {"restores": each.label_id} for each in gone]}}

    # The new labels come back by session, so they are asked for in that order too.
    wanted = sorted(change.add, key=lambda each: each.session_id)
    statements = [
        Statement(**each.model_dump(include=set(Statement.model_fields)) | {"author": each.author or desk.author})
        for each in wanted
    ]
    with home.lock("records"):  # No run may bring another revision between the check and the storing.
        for session_id, content in {(each.session_id, each.content) for each in wanted}:
            if finished_session(home, session_id).revision.content != content:
                raise UsageError(
                    f"the files of {session_id!r} have changed, so nothing was stored; load the page again"
                )
        made = add_labels(home, statements)
    renamed = {old.restores: new.label_id for old, new in zip(wanted, made, strict=True) if old.restores}
    return {"undo": {"delete": [each.label_id for each in made]}, "renamed": renamed}


def stored_labels(desk: Desk, asked: OfSessions) -> dict[str, Any]:
    home = desk.open_home()
    return {"labels": {session_id: _described(home, session_id) for session_id in asked.sessions}}


def _described(home: Home, session_id: str) -> list[dict[str, Any]]:
    if not home.labels_of(session_id):
        return []
    session, described = finished_session(home, session_id), []
    edges_s = session.clock.edges_s
    for label in sorted(session.labels, key=lambda label: label.start_frame):
        (start, end), is_current = label.span_in(session.frames), session.is_current(label)
        place = {"start_frame": start, "end_frame": end, "start_s": edges_s[start], "end_s": edges_s[end]}
        standing = {"is_current": is_current, "counts": is_current or label.kind == "exclude"}
        described.append(label.model_dump(mode="json") | place | standing)
    return described


def stored_rectangles(desk: Desk, asked: OfSession) -> Blanks:
    """Those of the session's title. What a recording's own files name is not among them."""
    return desk.open_home().restricted_session(asked.session).restrictions.blank


def change_title(desk: Desk, change: RectangleChange) -> dict[str, Any]:
    with desk.open_home().lock("records"):
        home = desk.open_home()  # Another tab may have rewritten the settings while this one waited.
        before = home.restricted_session(change.session_id).restrictions.blank
        change_rectangles(home, change.session_id, change.add, change.remove)
    added = tuple(each for each in change.add if each not in before)
    removed = tuple(each for each in change.remove if each in before)
    return {"undo": RectangleChange(session_id=change.session_id, add=removed, remove=added).model_dump()}
