import os
import shutil

import pytest

from gamerec_platform.layouts import discovery as copies
from gamerec_platform.layouts.discovery import ADVICE, LAYOUTS
from gamerec_platform.model.errors import UsageError
from gamerec_platform.store.home import HOME_MARKER
from tests.layouts import writers
from tests.layouts.stages import audited, converted, found
from tests.layouts.writers import clip, edit, engine, put, video

WRITERS = {
    "engine": writers.engine,
    "segments": lambda folder: writers.segments(folder, writers.segment_tables(folder)),
    "csv": lambda folder: writers.csv_table(folder, [{}]),
    "obs": lambda folder: writers.obs(folder, events=[writers.obs_event(0, "key_down", key="W")]),
    "clip": lambda folder: writers.clip(folder, [{}]),
    "vpt": lambda folder: writers.vpt(folder, [writers.vpt_row()]),
    "owa": lambda folder: writers.owa(folder, []),
    "owl": lambda folder: writers.owl(folder, []),
}


def ids(discovery):
    return [recording.session_id for recording in discovery.recordings]


def test_every_layout_is_found_at_any_depth_among_litter(tmp_path):
    for depth, (name, write) in enumerate(WRITERS.items()):
        folder = write(tmp_path.joinpath(*["deeper é"] * depth, name))
        for litter in (".DS_Store", "Thumbs.db", "._clip.mp4", "._clip.jsonl", "~$frames.csv", "__MACOSX/video.mp4"):
            put(folder / litter, b"\0\5\26\7")
    discovery = found(tmp_path)
    assert sorted(recording.layout for recording in discovery.recordings) == sorted(LAYOUTS.keys() - {"video"})
    assert ids(discovery) == ["clip", "csv", "desk", "engine", "obs", "owl", "player-1", "s.r0"]
    assert discovery.notes == []


def test_look_alikes_in_one_folder_are_told_apart_by_content(tmp_path):
    clip(tmp_path, [{}], stem="a")
    writers.vpt(tmp_path, [writers.vpt_row()], stem="b")
    put(tmp_path / "b.meta.json", "{}")
    put(tmp_path / "c.mp4", video(1))
    put(tmp_path / "c.jsonl", '{"caption": "a cat"}\n')
    put(tmp_path / "session.json", '{"tabs": []}')
    discovery = found(tmp_path)
    assert [(r.session_id, r.layout) for r in discovery.recordings] == [("a", "clip"), ("b", "vpt")]
    assert discovery.notes == [
        f"{tmp_path}/c.mp4 belongs to no session: it lacks the log or the manifest of any known layout. {ADVICE}"
    ]


@pytest.mark.parametrize(
    ("layout", "lost"),
    [
        ("engine", "session.json"),
        ("csv", "video.mp4"),
        ("csv", "frames.csv"),
        ("csv", "session.json"),
        ("obs", "events.jsonl"),
        ("obs", "metadata.json"),
        ("clip", "clip.meta.json"),
        ("clip", "clip.jsonl"),
        ("vpt", "player-1.mp4"),
        ("owa", "desk.mkv"),
        ("segments", "data/segments.parquet"),
    ],
)
def test_a_half_session_is_named_once_with_what_it_lacks(tmp_path, layout, lost):
    (WRITERS[layout](tmp_path) / lost).unlink()
    discovery = found(tmp_path)
    (note,) = discovery.notes
    assert (discovery.recordings, note.startswith(str(tmp_path))) == ([], True)
    assert note.endswith(f"looks like the {layout} layout, and lacks {lost}.")


@pytest.mark.parametrize("layout", ["engine", "csv", "obs", "clip", "vpt"])
def test_names_match_in_any_letter_case(tmp_path, layout):
    WRITERS[layout](tmp_path)
    for path in sorted(tmp_path.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.upper()))
    session = converted(tmp_path)
    assert (session.recording.layout, session.faults) == (layout, [])
    assert all(file.is_present for file in session.recording.files)


def test_two_folders_that_each_hold_clip_mp4_are_two_sessions(tmp_path):
    clip(tmp_path / "monday", [{}])
    clip(tmp_path / "tuesday", [{}])
    clip(tmp_path / "tuesday", [{}], stem="video")
    assert ids(found(tmp_path)) == ["monday", "tuesday", "video"]


def test_a_blank_id_is_none(tmp_path):
    assert ids(found(clip(tmp_path / "monday", [{}], meta={"session_id": " "}))) == ["monday"]


def test_two_folders_that_declare_one_id_are_an_error_naming_both(tmp_path):
    for name, dx in (("monday", 1), ("tuesday", 2)):
        clip(tmp_path / name, [{"mouse": {"dx": dx}}], meta={"session_id": "same"})
    assert len(found(tmp_path).clashes["same"]) == 2
    session = audited(tmp_path)
    assert session.message("duplicate_id").startswith("monday/clip.mp4 and tuesday/clip.mp4 are different")
    assert f"{tmp_path}/monday/clip.mp4 and {tmp_path}/tuesday/clip.mp4" in found(tmp_path).notes[0]
    assert session.status == "withheld"


def test_a_sample_that_repeats_a_session_is_counted_once(tmp_path):
    shutil.copytree(engine(tmp_path / "sessions/a"), tmp_path / "samples/a")
    discovery = found(tmp_path)
    assert [recording.source for recording in discovery.recordings] == [f"{tmp_path}/sessions/a"]
    assert discovery.notes == [f"{tmp_path}/samples/a is a copy of {tmp_path}/sessions/a, and is counted once."]


def test_large_files_are_compared_up_to_their_last_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "PROBE_BYTES", 16)
    shutil.copytree(clip(tmp_path / "a", [{}], stem="same"), tmp_path / "b")
    assert found(tmp_path).clashes == {}
    edit(tmp_path / "b/same.jsonl", "\n", " ")
    assert list(found(tmp_path).clashes) == ["same"]


def test_overlapping_sources_give_a_session_once(tmp_path):
    discovery = found(tmp_path, clip(tmp_path / "a", [{}]), tmp_path / "a/clip.jsonl")
    assert (ids(discovery), discovery.notes) == (["a"], [])


def test_a_file_stands_for_its_own_session_alone(tmp_path):
    clip(clip(tmp_path, [{}], stem="a"), [{}], stem="b")
    assert ids(found(tmp_path / "b.mp4")) == ["b"]


def test_a_home_inside_a_source_is_not_searched(tmp_path):
    put(clip(tmp_path / "home/exports", [{}]).parent / HOME_MARKER, "{}")
    discovery = found(tmp_path)
    assert (discovery.recordings, discovery.notes) == ([], [])


def test_a_name_that_is_not_utf8_is_named(tmp_path):
    clip(tmp_path / os.fsdecode(b"caf\xe9"), [{}])
    discovery = found(tmp_path)
    assert (discovery.recordings, "is not UTF-8" in discovery.notes[0]) == ([], True)


def test_a_source_that_does_not_exist_is_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="no such file or folder"):
        found(tmp_path / "typo")
