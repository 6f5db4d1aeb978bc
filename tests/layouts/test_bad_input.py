import hashlib
import json

import pytest

from gamerec_platform.layouts.reading import lines, parquet
from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import clip, csv_table, edit, engine, put, put_table, segment_tables, segments

MOVE = '{"frame": 0, "type": "mouse_move", "dx": 1, "dy": 2}\n'
DEEP = "[" * 100_000 + "]" * 100_000


def with_input(folder, content):
    put(engine(folder, 1) / "telemetry/input.jsonl", content)
    return folder


BAD_LINES = {
    "text": ("oops\n", "is not one JSON object: 'oops'"),
    "list": ("[1, 2]\n", "is not one JSON object"),
    "cut in the middle": (MOVE[:20] + "\n", "is not one JSON object"),
    "two objects": (MOVE.strip() + MOVE, "is not one JSON object"),
    "word": (MOVE.replace("1", '"far"'), "'dx' is 'far', which is not a number"),
    "flag": (MOVE.replace("1", "true"), "'dx' is 'true', which is not a number"),
    "object": (MOVE.replace("1", '{"a": 1}'), "'dx' is '{\"a\":1}', which is not a number"),
    "fraction": (MOVE.replace("0", "0.5"), "'frame' is '0.5', which is not a whole number"),
    "no field": (MOVE.replace("frame", "x"), "has no value for 'frame'; the fields there are: x, type, dx, dy"),
    "not UTF-8": (MOVE.replace("mouse", "\udce9"), "is not UTF-8 text"),
    "frame limit": (MOVE.replace("0", "20000001"), "'frame' is '20000001', which is not a whole number within"),
    "length limit": (MOVE.replace("1", "1" * (1 << 20)), "is longer than 1 MiB, which is the limit"),
    "nesting limit": (MOVE.replace("1", DEEP), "nests more than 64 levels deep, which is the limit"),
}


@pytest.mark.parametrize(("line", "cause"), BAD_LINES.values(), ids=BAD_LINES)
def test_a_bad_line_names_the_file_the_line_and_the_cause(tmp_path, line, cause):
    session = converted(with_input(tmp_path, (MOVE + "\n" + line + MOVE).encode(errors="surrogateescape")))
    assert session.message("unreadable").startswith(f"telemetry/input.jsonl, line 3: {cause}")


def test_a_log_that_cannot_be_parsed_makes_the_session_unreadable(tmp_path):
    assert audited(with_input(tmp_path, "oops\n")).status == "unreadable"


def test_lines_keep_their_numbers_and_the_file_its_hash_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "PIECE_CHARACTERS", 100)
    monkeypatch.setattr(lines, "PIECES_A_CHUNK", 2)
    text = MOVE * 6 + "\n" * 500 + MOVE * 3
    session = audited(with_input(tmp_path, text))
    assert session["mouse_dx"] == [9]
    assert hashlib.sha256(text.encode()).hexdigest() in session.tables["files"]["sha256"].to_pylist()
    put(tmp_path / "telemetry/input.jsonl", text + "oops\n")
    assert "line 510:" in converted(tmp_path).message("unreadable")


@pytest.mark.parametrize("tail", [MOVE[:-3].encode(), b"{", b"\0" * 400, '{"title": "é'.encode()[:-1]], ids=len)
def test_a_cut_last_line_keeps_the_whole_ones_with_a_warning(tmp_path, tail):
    session = audited(with_input(tmp_path, MOVE.encode() * 2 + tail))
    assert session.message("log_cut").startswith("telemetry/input.jsonl, line 3:")
    assert (session.status, session["mouse_dx"]) == ("unverified", [2])


RETYPED_LOGS = {
    "byte-order mark and CRLF": "\ufeff" + MOVE.replace("\n", "\r\n") * 2,
    "upper case": MOVE.upper() * 2,
    "indented, with no last line end": f"  {MOVE}\t{MOVE.strip()}",
    "numbers as text": MOVE.replace("1", '"1"').replace("0", '"0"') * 2,
    "whole numbers as decimals": MOVE.replace("0", "0.0").replace("2", "2e0") * 2,
    "a flag beside the number 1": MOVE.replace("{", '{"raw": true, ') * 2,
    "brackets in text": MOVE.replace("{", '{"title": "' + "[" * 300 + '", ') * 2,
}


@pytest.mark.parametrize("text", RETYPED_LOGS.values(), ids=RETYPED_LOGS)
def test_a_retyped_log_reads_the_same(tmp_path, text):
    session = converted(with_input(tmp_path, text))
    assert (session["mouse_dx"], session["mouse_dy"], session.faults) == ([2], [4], [])


BAD_DOCUMENTS = {
    "empty": (b"", ", line 1: is empty"),
    "syntax": (b'{\n"fps": 20,\n}', ", line 3: is not valid JSON"),
    "list": (b"[]", ": is not a JSON object"),
    "UTF-16": ("{}".encode("utf-16"), ": is not UTF-8 text"),
    "word": (b'{"fps": "fast"}', ": 'fps' is 'fast', which is not a number"),
    "flag": (b'{"fps": true}', ": 'fps' is 'true', which is not a number"),
    "fraction": (b'{"frame_count": 1.5}', ": 'frame_count' is '1.5', which is not a whole number"),
    "unclear flag": (b'{"non_trainable": "ask"}', ": 'non_trainable' is 'ask', which is not true or false"),
    "huge number": (b'{"fps": 1e999}', ": holds a number that is too large"),
    "bindings": (b'{"bindings": {"W": {"a": 1}}}', ": binds 'W' to {'a': 1}, which is not a name"),
    "nesting limit": (DEEP.encode(), ": nests more than 64 levels deep"),
    "size limit": (b" " * (33 << 20), ": is larger than 32 MiB, which is the limit"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_DOCUMENTS.values(), ids=BAD_DOCUMENTS)
def test_a_bad_manifest_leaves_a_session_that_says_why(tmp_path, content, cause):
    put(clip(tmp_path / "monday", [{}]) / "clip.meta.json", content)
    session = converted(tmp_path)
    assert session.recording.session_id == "monday"
    assert session.message("unreadable").startswith(f"clip.meta.json{cause}")


def test_a_retyped_manifest_reads_the_same(tmp_path):
    text = (
        '\ufeff{" Session_ID": 7, "GAME": " Keep ", "fps": "20", "frame_count": 1.0, "non_trainable": "yes", "x": NaN}'
    )
    put(clip(tmp_path, [{}]) / "clip.meta.json", text)
    (recording,) = found(tmp_path).recordings
    assert (recording.session_id, recording.title, recording.fps, recording.trainable) == ("7", "Keep", 20, False)
    assert (recording.files[0].declared_frames, recording.metadata["x"]) == (1, None)


@pytest.mark.parametrize("path", ["../secret.txt", "video/../../secret.txt", "..\\secret.txt", "/secret", "C:\\secret"])
def test_a_path_in_a_manifest_cannot_lead_outside_its_delivery(tmp_path, path):
    put(tmp_path / "secret.txt", "secret")
    session = converted(engine(tmp_path / "a", manifest={"files": {path: {}}}))
    assert session.message("unreadable") == f"session.json: names {path!r}, which lies outside the delivery"
    assert not any("secret" in file.path for file in session.recording.files)


def test_nor_can_a_path_in_an_index(tmp_path):
    engine(tmp_path / "sessions/a")
    put_table(tmp_path / "metadata/files.parquet", [{"path": "sessions/a/../../../secret.txt"}])
    assert converted(tmp_path).message("unreadable").startswith("metadata/files.parquet: names '../../../secret.txt'")


def test_nor_can_a_link(tmp_path):
    folder = engine(tmp_path / "a", manifest={"files": {"notes.txt": {}}})
    (folder / "notes.txt").symlink_to(put(tmp_path / "secret.txt", "secret"))
    assert "a link that leads outside the delivery" in converted(folder).message("unreadable")


def test_a_download_that_is_all_links_is_read(tmp_path):
    folder = engine(tmp_path / "snapshots/a")
    for number, file in enumerate(sorted(folder.rglob("*.*"))):
        blob = put(tmp_path / f"blobs/{number}", file.read_bytes())
        file.unlink()
        file.symlink_to(blob)
    assert converted(folder).faults == []


def test_a_log_has_a_limit_on_different_names(tmp_path):
    keys = [f"k{number}" for number in range(513)]
    with_input(tmp_path / "a", "".join(json.dumps({"frame": 0, "type": "key_down", "key": key}) + "\n" for key in keys))
    csv_table(tmp_path / "b", [{"input_keys": "|".join(keys)}])
    assert "input.jsonl: has more than 512 different names" in converted(tmp_path / "a").message("unreadable")
    assert "frames.csv: has more than 512 different names" in converted(tmp_path / "b").message("unreadable")


def test_a_table_has_a_limit_on_its_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROW_GROUP_BYTES", 100)
    assert "has a row group of more than" in converted(segments(tmp_path, segment_tables(tmp_path))).message(
        "unreadable"
    )


def test_an_index_at_the_limit_takes_no_memory_and_withholds(tmp_path):
    edit(clip(tmp_path, [{}, {"keys": ["W"]}]) / "clip.jsonl", '"frame":1', '"frame":20000000')
    session = audited(tmp_path)
    assert (session.status, "20,000,001" in session.message("count_mismatch")) == ("withheld", True)
