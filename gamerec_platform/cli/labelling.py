"""`gamerec label`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gamerec_platform.build.catalog import CatalogStep
from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.cli.flags import TEXT_ONLY, TIME, USUAL_HOME, HomeFlags
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.home.label_files import read_statements
from gamerec_platform.home.labels import add_labels, delete_labels, finished_session, frames_between
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.labels import Kind, Label, Statement
from gamerec_platform.model.wording import counted
from gamerec_platform.store.home import Home

MOST_SHOWN = 50


def label_command(
    session: Annotated[str | None, Parameter(help="With nothing to store, its labels are listed.")] = None,
    /,
    *,
    start_s: Annotated[float | None, TIME, Parameter(name="--from", help="A time, such as 73.3 or 1:13.3.")] = None,
    end_s: Annotated[float | None, TIME, Parameter(name="--to", help="By default it is the session's end.")] = None,
    exclude: Annotated[bool, Parameter(help="Keep the stretch out of all that leaves the home.")] = False,
    accept: Annotated[bool, Parameter(help="Use the stretch although it is not proved.")] = False,
    tag: Annotated[str | None, TEXT_ONLY, Parameter(help="A word to find the stretch by.")] = None,
    note: Annotated[str, Parameter(help="Why, for whoever reads the label.")] = "",
    author: Annotated[str | None, TEXT_ONLY, Parameter(help="By default it is your login name.")] = None,
    file: Annotated[Path | None, Parameter(name="--import", help="A table in CSV, JSONL or Parquet.")] = None,
    delete: Annotated[tuple[str, ...], Parameter(help="The ids of labels to take back.")] = (),
    place: HomeFlags = USUAL_HOME,
) -> None:
    home = place.open()
    flags: dict[Kind, object] = {"exclude": exclude, "accept": accept, "tag": tag}
    kinds = [kind for kind, is_given in flags.items() if is_given]
    has_details = start_s is not None or end_s is not None or bool(note or author)
    if len(kinds) + bool(file) + bool(delete) > 1 or (has_details and not kinds):
        raise UsageError(
            "give one of --exclude, --accept, --tag, --import and --delete; only the first three take more"
        )
    if bool(session) != bool(kinds) and (kinds or file or delete):
        raise UsageError("name a session for --exclude, --accept and --tag, and none for --import and --delete")
    if session and kinds:
        start, end = frames_between(finished_session(home, session).clock, start_s, end_s)
        said = Statement(
            session_id=session,
            kind=kinds[0],
            start_frame=start,
            end_frame=end,
            value=tag or "",
            note=note,
            author=author,
        )
        _report(home, "Stored", add_labels(home, [said]))
    elif file:
        _report(home, "Stored", add_labels(home, read_statements(home, file), repeats=False))
    elif delete:
        _report(home, "Deleted", delete_labels(home, delete))
    elif session:
        _print(home.labels_of(home.session(session).session_id), Snapshot.live(home))
    else:
        _print([label for own in home.labels.all() for label in own.labels], Snapshot.live(home))


def _report(home: Home, verb: str, labels: Sequence[Label]) -> None:
    snapshot = Snapshot.live(home)
    if 0 < len(labels) <= MOST_SHOWN:
        _print(labels, snapshot)
    print(f"{verb} {counted(len(labels), 'label')}.")
    names = {label.session_id for label in labels}
    for release in snapshot.releases.values():
        if release.pins and names.intersection(release.members):
            warn(f"The frozen release {release.name} keeps the labels that it was frozen with.")
    accepted = {label.session_id for label in labels if label.kind == "accept" and verb == "Stored"}
    for name in sorted(accepted & snapshot.sessions.keys()):
        if not snapshot.sessions[name].is_kept:
            warn(f"{name} is {snapshot.sessions[name].revision.verdict}, and a label overrules no fault.")
    CatalogStep(snapshot).ensure()


def _print(labels: Sequence[Label], snapshot: Snapshot) -> None:
    def row(label: Label) -> tuple[object, ...]:
        session = snapshot.sessions.get(label.session_id)
        kind = label.kind if session and session.is_current(label) else f"{label.kind} (stale)"
        frames = f"{label.start_frame} to {label.end_frame}"
        return label.label_id, label.session_id, frames, kind, label.value, label.note, label.author, label.source

    print_table(map(row, labels), ("id", "session", "frames", "kind", "value", "note", "author", "source"))
