"""The card of a publication: its fields, its timing, its controls and how much of it is proved."""

import pytest

from gamerec_platform.model.columns import PAD_COLUMNS
from gamerec_platform.outputs.card.export_fields import export_fields
from gamerec_platform.outputs.card.of_export import describe_export
from gamerec_platform.outputs.export.options import STREAMS, ExportOptions
from tests.commands import files_holding, gamerec, query
from tests.outputs.card.reading import table_rows
from tests.outputs.export.reading import samples

PYTHON_TYPES = {"integer": int, "number": float, "list of names": list}


def test_the_fields_of_other_streams_are_listed_only_when_asked_for():
    usual, more = ({row["name"] for row in export_fields(streams)["rows"]} for streams in ((), STREAMS))
    assert more - usual == {"events", "state", "has_audio"}


@pytest.mark.parametrize(("timing", "said"), [("aligned", "is shifted by"), ("as-played", "stays where the player")])
def test_an_export_states_its_own_timing(timing, said):
    assert f"\nThe input {said}" in describe_export(ExportOptions(input_timing=timing))


def test_an_anonymous_publication_describes_exactly_its_own_clips(home, tmp_path):
    (home / "gamerec.toml").write_text('card.consent = "The players of Bricks agreed."')
    out = tmp_path / "out"
    flags = ("--clip-seconds", 1, "--size", "64x36", "--input-timing", "as-played")
    gamerec("publish", "--home", home, "--out", out, "--anonymize", *flags, status=0)
    readme, clips = (out / "README.md").read_text("utf-8"), samples(out)
    rows = table_rows(readme)

    listed = {row[0]: PYTHON_TYPES[row[1]] for row in rows if row[1] in PYTHON_TYPES}
    written = {name for clip in clips for name in clip.rows}
    assert listed.keys() - {*PAD_COLUMNS, "focal_scale"} == written
    values = ((name, value) for clip in clips for name in clip.rows for value in clip.rows[name])
    assert all(value is None or isinstance(value, listed[name]) for name, value in values)

    assert "The input stays where the player gave it" in readme
    heading = next(place for place, row in enumerate(rows) if "Latency (ms)" in row)
    (gains,) = zip(*query(home, "select deg_per_count_x from sessions where is_kept"), strict=True)
    assert {row[2] for row in rows[heading + 1 : heading + 3]} == {f"{gain:.3g}" for gain in gains}
    assert "agreed." in readme and files_holding(out, "Bricks") == []
