"""`gamerec select`."""

from argparse import Namespace
from pathlib import Path

import duckdb
import pyarrow as pa
from pydantic import ValidationError

from gamerec_platform.catalog.confinement import open_sealed
from gamerec_platform.cli.homes import open_home
from gamerec_platform.cli.printing import print_table, warn
from gamerec_platform.cli.running import update_catalog
from gamerec_platform.layouts.reading.delimited import parse_delimited
from gamerec_platform.layouts.reading.fields import MAX_DOCUMENT_BYTES, Field, read_lines
from gamerec_platform.model.errors import GamerecError, UsageError
from gamerec_platform.model.progress import printable
from gamerec_platform.model.wording import counted, duration
from gamerec_platform.orchestration.partitions import SELECTIONS
from gamerec_platform.orchestration.runner import running
from gamerec_platform.outputs.gate import LOOKING
from gamerec_platform.outputs.selection.sheet import render_sheet
from gamerec_platform.pipeline.selections import export_terms, freeze_selection, refuse_if_frozen
from gamerec_platform.pipeline.work import Work
from gamerec_platform.store.location import LocalLocation, safe_name
from gamerec_platform.store.records import Rule, Selection
from gamerec_platform.store.storage import SourceReader


def select_command(call: Namespace) -> int:
    home = open_home(call)
    given = {name: value for name in Rule.model_fields if (value := getattr(call, name, None))}
    given |= {"listed": _ids_in(call.source)} if call.source else {}
    is_picked = bool(given) or not home.selections.get(call.name) or not (call.freeze or call.sheet)
    if call.sheet and call.sheet.is_dir():
        raise UsageError(f"{call.sheet} is a folder; name a file for --sheet")
    with running(home) as runner:
        snapshot = update_catalog(runner)
        if is_picked:
            refuse_if_frozen(home, call.name)
            try:
                runner.materialize(Work(("clip_selection",), safe_name(call.name), _config(call.name, given)))
            except GamerecError:
                if not home.selections.get(call.name):
                    runner.launcher.instance.delete_dynamic_partition(str(SELECTIONS.name), safe_name(call.name))
                raise
        if call.freeze:
            freeze_selection(home, call.name)
        update_catalog(runner, snapshot=snapshot.with_selections())
    _report(selection := home.selection(call.name))
    if call.sheet:
        with open_sealed(home.catalog) as db:
            page = render_sheet(db, selection, export_terms(snapshot, selection.rule), snapshot.images_for(LOOKING))
        LocalLocation(call.sheet).write_bytes(page.encode())
        print(f"Sheet: {call.sheet}")
    return 0


def _config(name: str, given: dict[str, object]) -> dict[str, object]:
    try:
        return {"name": name} | (Rule.model_validate(given).model_dump(mode="json", exclude_none=True) if given else {})
    except ValidationError as error:
        raise UsageError(error.errors()[0]["msg"].removeprefix("Value error, ")) from error


def _ids_in(path: Path) -> list[str]:
    """A table with a column `clip_id`, or one id a line."""
    if not path.is_file() or (size := path.stat().st_size) > MAX_DOCUMENT_BYTES:
        raise UsageError(f"--from takes a file of up to {MAX_DOCUMENT_BYTES >> 20} MiB, and {path} is none")
    chunks = list(read_lines(SourceReader(LocalLocation(path), size), str(path)))
    ids = [text.strip() for chunk in chunks for text in chunk.table["text"].to_pylist()]
    if any("clip_id" in text.lower().replace(" ", "_") for text in ids[:30]):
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
    frozen = ", frozen" * selection.is_frozen
    print(f"\n{printable(selection.name)}: {counted(len(clips.clip_id), 'clip')}, {duration(hours)}{frozen}")
    if selection.vendi is None:
        warn("It has no Vendi score: some clip is not embedded, or a session was removed from it.")
    else:
        print(f"Vendi score: {selection.vendi:.2f}; a random pick of as many clips: {selection.random_vendi:.2f}")
