"""Store labels and take them back. Each change is on disk when its function returns."""

import getpass
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from gamerec_platform.build.sessions import SessionSteps
from gamerec_platform.build.snapshot import FinishedSession
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.labels import PERSON, Label, Statement
from gamerec_platform.model.recording import Clock
from gamerec_platform.model.wording import listed
from gamerec_platform.store.home import Home
from gamerec_platform.store.records import Labels

MOST_CHARACTERS = 10_000


def add_labels(home: Home, statements: Iterable[Statement], *, repeats: bool = True) -> list[Label]:
    """Return the new labels. If one statement is wrong, none is stored. Without `repeats`, known ones are skipped."""
    by_session = defaultdict[str, list[Statement]](list)
    for statement in statements:
        by_session[statement.session_id].append(statement)
    with home.lock("records"):
        made = {name: _labels_of(finished_session(home, name), own) for name, own in by_session.items()}
        for name in made:
            earlier = home.labels_of(name)
            if not repeats:
                known = set(map(_gist, earlier))
                made[name] = [label for gist, label in {_gist(x): x for x in made[name]}.items() if gist not in known]
            home.labels.put(name, Labels(session_id=name, labels=(*earlier, *made[name])))
    return [label for own in made.values() for label in own]


def delete_labels(home: Home, label_ids: Collection[str]) -> list[Label]:
    """Return the labels that are gone. If one id is unknown, none is deleted."""
    wanted = set(label_ids)
    with home.lock("records"):
        stored = home.labels.all()
        gone = [label for own in stored for label in own.labels if label.label_id in wanted]
        if unknown := wanted - {label.label_id for label in gone}:
            raise UsageError(f"there is no label {listed(sorted(unknown), 5)}; `gamerec label` lists them")
        for own in stored:
            rest = tuple(label for label in own.labels if label.label_id not in wanted)
            if rest != own.labels:
                home.labels.put(own.session_id, Labels(session_id=own.session_id, labels=rest))
    return gone


def finished_session(home: Home, session_id: str) -> FinishedSession:
    record = home.session(session_id)
    if not (outputs := SessionSteps(home, record).listed()):
        raise UsageError(f"the audit of {session_id!r} is not up to date, so its frames are unknown; use `gamerec run`")
    return FinishedSession(record, outputs, labels=home.labels_of(session_id))


def frames_between(clock: Clock, start_s: float | None, end_s: float | None) -> tuple[int, int | None]:
    """Return the span of the frames that are on the screen at any time between the two. None is an open end."""
    edges_s = clock.edges_s.round(3)  # Times are printed and typed to the millisecond at best.
    start = 0 if start_s is None else int(edges_s.searchsorted(round(start_s, 3), side="right")) - 1
    return start, None if end_s is None else min(int(edges_s.searchsorted(round(end_s, 3))), clock.frames)


def _labels_of(session: FinishedSession, statements: list[Statement]) -> list[Label]:
    labels, now = [], datetime.now(UTC)
    for statement in statements:
        end_frame = session.frames if statement.end_frame is None else statement.end_frame
        if fault := _fault_of(statement, end_frame, session):
            raise UsageError(f"{statement.session_id}: {fault}")
        filled = {"end_frame": end_frame, "author": statement.author or getpass.getuser()}
        labels.append(
            Label(
                **statement.model_dump() | filled,
                label_id=f"L{secrets.token_hex(6)}",  # The letter keeps a spreadsheet from reading it as a number.
                reaches_end=end_frame == session.frames,
                created_at=now,
                content=session.revision.content,
            )
        )
    return labels


def _fault_of(statement: Statement, end_frame: int, session: FinishedSession) -> str | None:
    if not 0 <= statement.start_frame < end_frame <= session.frames:
        has = f"{session.frames} frames, in {session.revision.duration_s or 0:.1f} s"
        return f"a label cannot go from frame {statement.start_frame} to {end_frame}; the session has {has}"
    if statement.kind in ("tag", "caption") and not statement.value.strip():
        return f"a {statement.kind} needs a text"
    if statement.kind == "accept" and statement.source != PERSON:
        return f"only a person can accept frames without proof, and this label's source is {statement.source!r}"
    for text in (statement.value, statement.note, statement.author or "", statement.source):
        if len(text) > MOST_CHARACTERS:
            return f"a label's text has more than {MOST_CHARACTERS:,} characters, which is the limit"
        if text != text.encode(errors="replace").decode():
            return "a label's text is not UTF-8"
    return None


def _gist(label: Label) -> tuple[object, ...]:
    return tuple(label.model_dump(exclude={"label_id", "created_at"}).values())
