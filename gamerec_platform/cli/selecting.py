"""`gamerec select`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import duckdb
import pyarrow as pa
from cyclopts import Parameter

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.build.work import Work
from gamerec_platform.cli.flags import FLATTENED, USUAL_HOME, HomeFlags, Name
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.layouts.reading.delimited import HEADER_WITHIN_LINES, likeliest_header, parse_delimited
from gamerec_platform.layouts.reading.fields import Field
from gamerec_platform.layouts.reading.lines import read_lines
from gamerec_platform.layouts.reading.manifests import MAX_DOCUMENT_BYTES
from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.model.progress import printable
from gamerec_platform.model.schemas import SAMPLE_IMAGES
from gamerec_platform.model.wording import counted, duration
from gamerec_platform.orchestration.config import as_config
from gamerec_platform.orchestration.partitions import SELECTIONS
from gamerec_platform.orchestration.runner import running
from gamerec_platform.outputs.gate import LOOKING, Gate
from gamerec_platform.outputs.selection.of_release import freeze_selection, refuse_if_frozen
from gamerec_platform.outputs.selection.sheet import render_sheet
from gamerec_platform.store.location import LocalLocation, safe_name
from gamerec_platform.store.records import Rule, Selection
from gamerec_platform.store.source_reader import SourceReader


def select_command(
    name: Name,
    /,
    *,
    rule: Annotated[Rule | None, FLATTENED] = None,
    source: Annotated[
        Path | None, Parameter(name="--from", help="A file of clip ids, one a line or in a table.")
    ] = None,
    sheet: Annotated[Path | None, Parameter(help="Write an offline page of the picked and the rejected.")] = None,
    freeze: Annotated[bool, Parameter(help="Keep it from being picked again.")] = False,
    place: HomeFlags = USUAL_HOME,
) -> None:
    home, given = place.open(), as_config(rule) if rule else {}
    if source:
        given["listed"] = _ids_in(source)
    is_picked = bool(given) or not home.selections.get(name) or not (freeze or sheet)
    if sheet and sheet.is_dir():
        raise UsageError(f"{sheet} is a folder; name a file for --sheet")
    with running(home) as runner:
        snapshot = runner.prepare(Snapshot.live(home))
        if is_picked:
            refuse_if_frozen(home, name)
            try:
                work = Work(("clip_selection",), safe_name(name), {"clip_selection": given | {"name": name}})
                runner.materialize(work, snapshot)
            except GamerecError:
                if not home.selections.get(name):
                    runner.launcher.instance.delete_dynamic_partition(str(SELECTIONS.name), safe_name(name))
                raise
        if freeze:
            freeze_selection(home, name)
        runner.prepare(snapshot.with_selections())
    _report(selection := home.selection(name))
    if sheet:
        LocalLocation(sheet).write_bytes(render_sheet(selection, _images_of(snapshot, selection)).encode())
        print(f"Sheet: {sheet}")


def _images_of(snapshot: Snapshot, selection: Selection) -> Callable[[str], pa.Table]:
    """A session whose pictures have changed since the picking gives none, since they would show something else."""
    images = Gate(snapshot).images_for(LOOKING)

    def of_session(name: str) -> pa.Table:
        session = snapshot.sessions.get(name)
        is_same = session and selection.footage.get(name, session.footage) == session.footage
        return images(name) if is_same else SAMPLE_IMAGES.empty_table()

    return of_session


def _ids_in(path: Path) -> list[str]:
    """Return the ids in a table with a column `clip_id`, or in a file with one a line."""
    if not path.is_file() or (size := path.stat().st_size) > MAX_DOCUMENT_BYTES:
        raise UsageError(f"--from takes a file of up to {MAX_DOCUMENT_BYTES >> 20} MiB, and {path} is none")
    chunks = list(read_lines(SourceReader(LocalLocation(path), size), str(path)))
    ids = [text.strip() for chunk in chunks for text in chunk.table["text"].to_pylist()]
    if ids and "clip_id" in likeliest_header(dict(enumerate(ids[:HEADER_WITHIN_LINES])), ["clip_id"], str(path)).names:
        table = parse_delimited(chunks, [Field("clip_id", "text", "somewhere")], str(path), {}, lambda _: None)
        ids = table["clip_id"].drop_null().to_pylist()
    if not ids:
        raise UsageError(f"{path} lists no clip")
    return list(dict.fromkeys(ids))


def _report(selection: Selection) -> None:
    clips, hours = selection.clips, selection.hours
    by_title = duckdb.from_arrow(pa.table({"title": clips.title, "length": clips.duration_s}))
    rows = by_title.aggregate("title, count(*), sum(length) / 3600").order("title").fetchall()
    print_table([(title, count, duration(own, hours)) for title, count, own in rows], ("title", "clips", "length"))
    if selection.left_out:
        print()
        rows = [(reason, count, duration(seconds / 3600)) for reason, (count, seconds) in selection.left_out.items()]
        print_table(rows, ("left out", "clips", "length"))
    if selection.unclipped:
        length = duration(sum(selection.unclipped.values()) / 3600)
        print(f"\nNot trainable, and so without clips: {counted(len(selection.unclipped), 'session')}, {length}")
    frozen = ", frozen" if selection.is_frozen else ""
    print(f"\n{printable(selection.name)}: {counted(len(clips.clip_id), 'clip')}, {duration(hours)}{frozen}")
    if selection.vendi is None:
        warn("It has no Vendi score: some clip is not embedded, or a session was removed from it.")
    else:
        print(f"Vendi score: {selection.vendi:.2f}; a random pick of as many clips: {selection.random_vendi:.2f}")
