import pytest

from gamerec_platform.model.errors import UsageError
from tests.layouts.stages import converted, found
from tests.layouts.writers import clip, csv_table, edit, engine, segment_tables, segments


def test_fields_of_a_log_and_of_a_manifest_can_be_renamed(tmp_path):
    rows = [{"frame": 0, "Kind": "mouse_move", "delta": {"it's x": 3}, "dy": 4}]
    engine(tmp_path, 1, manifest={"meta": {"title": "Inferno"}}, input=rows)
    assert "'type'; the fields there are: frame, kind, delta.it's x, dy" in converted(tmp_path).message("unreadable")
    session = converted(tmp_path, '[layouts.engine.fields]\ntype = "Kind"\ndx = "delta.it\'s x"\ngame = "meta.title"')
    assert (session["mouse_dx"], session["mouse_dy"], session.recording.title) == ([3], [4], "Inferno")


@pytest.mark.parametrize("key", ["mouse.dx", '"mouse.dx"'])
def test_a_nested_field_is_named_with_dots(tmp_path, key):
    assert converted(clip(tmp_path, [{"turn": 5}]), f'[layouts.clip.fields]\n{key} = "turn"')["mouse_dx"] == [5]


def test_a_field_of_telemetry_can_be_renamed(tmp_path):
    engine(tmp_path, 1, events=[{"frame": 0, "name": "jump", "kind": "theirs"}])
    session = converted(tmp_path, 'layouts.engine.fields.kind = "name"')
    assert (session["event_kinds"], session.tables["game_events"]["source_kind"].to_pylist()) == (
        [["jump"]],
        ["theirs"],
    )


def test_a_csv_column_can_be_renamed(tmp_path):
    edit(csv_table(tmp_path, [{"input_keys": "W"}]) / "frames.csv", "input_keys", "Keys held")
    assert converted(tmp_path, 'layouts.csv.fields.input_keys = "Keys held"')["keys"] == [["W"]]


def test_a_parquet_column_can_be_renamed(tmp_path):
    run = segment_tables(tmp_path, [(0, "key_down", {"code": 87})], counts=[1])
    del run["events"][0]["vk"]
    assert "has no value for 'vk'" in converted(segments(tmp_path, run)).message("unreadable")
    assert converted(tmp_path, 'layouts.segments.fields.vk = "code"')["keys"] == [["W"]]


def test_renaming_a_field_that_the_layout_lacks_is_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="the csv layout has no field 'input_key'; did you mean 'input_keys'"):
        found(tmp_path, toml='layouts.csv.fields.input_key = "keys"')
