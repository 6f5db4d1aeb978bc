import re
import shutil

import pyarrow.parquet as pq
import pytest
from moto import mock_aws

from gamerec_platform.model.errors import UsageError
from gamerec_platform.store.home import Home
from gamerec_platform.store.storage import plain_s3_client
from tests.commands import files_holding, gamerec
from tests.outputs.export.burned import numbers_in
from tests.outputs.export.exporting import export
from tests.outputs.export.reading import manifest, samples
from tests.servers import upload

CERTIFIED = {"marble-sixty", "marble-late-depth", "quarry-late-input", "quarry-broken", "orchard.r0", "orchard.r1"}


def command(home, out, *flags, status):
    small = ("--format", "webdataset", "--clip-seconds", 1, "--size", "80x48", "--fps", 5)
    return gamerec("export", "--home", home, "--out", out, *small, *flags, status=status)


def exported(out):
    return {sample.about["session_id"] for sample in samples(out)}


def test_the_command_says_what_it_left_out_and_records_its_policy(audited, tmp_path):
    outcome = command(audited.home, tmp_path, "--without", "idle", "black", "--split", "2/1/0", status=0)
    assert "Sessions left out: 1 non-trainable, 1 unverified, 1 withheld\n" in outcome.out
    (barred,) = (each.session_id for each in Home.open(audited.home).sessions.all() if not each.trainable)
    assert f"Left out, non-trainable: {barred}\n" in outcome.err and not files_holding(tmp_path, barred)
    assert "[6/6, " in outcome.err and "No embeddings for 6 of 6 sessions" in outcome.err
    assert "Nothing in" not in outcome.err
    assert exported(tmp_path) == CERTIFIED
    written = manifest(tmp_path)
    assert "summed" in written["policy"]["mouse"] and "interval's end" in written["policy"]["held"]
    assert (written["options"]["without"], written["options"]["split"]) == (["black", "idle"], [2, 1, 0])
    assert {name.split("/")[0] for name in written["files"]} == {"train", "validation", "README.md"}


def test_unverified_sessions_come_on_request_and_the_others_never(audited, tmp_path):
    written = export(audited.home, tmp_path, fps=5, include_unverified=True, split=(98, 1, 1))
    assert written.left_out == {"non-trainable": 1, "withheld": 1}
    assert written.notes[0].startswith("Nothing in validation or test:")
    assert exported(tmp_path) == CERTIFIED | {"quarry-no-mouse"}


def test_the_manifest_and_status_say_what_is_repaired_and_a_new_restriction_is_recorded_at_once(audited, tmp_path):
    home, out = shutil.copytree(audited.home, tmp_path / "home"), tmp_path / "out"
    before = {each.session_id: each for each in export(home, out, fps=1).sessions}
    repaired = {name: list(each.repair["shifts"]) for name, each in before.items() if each.repair}
    assert repaired == {"marble-late-depth": ["depth"], "quarry-late-input": ["input"]}
    assert all(each.redistributable for each in before.values())
    rows = gamerec("status", "--json", "--home", home, status=0).json_lines()
    assert {row["session_id"] for row in rows if row["repaired"]} == repaired.keys()
    assert gamerec("status", "--home", home, status=0).out.count("certified (repaired)") == 2

    with (home / "gamerec.toml").open("a") as settings:
        settings.write(f"[deliveries.old]\npath = '{audited.sources / 'marble-sixty'}'\nredistributable = false\n")
    after = export(home, out, fps=1)
    assert [each["session_id"] for each in manifest(out)["sessions"] if not each["redistributable"]] == ["marble-sixty"]
    assert "Not redistributable: 1 of 6" in str(after.notes)


def test_a_failing_session_does_not_stop_the_others(audited, tmp_path, video):
    video[0].unlink()
    outcome = command(audited.home, tmp_path, status=1)
    assert "quarry-broken: video.mp4 is gone since the audit" in outcome.err
    assert "Sessions that failed: 1" in outcome.out
    assert exported(tmp_path) == CERTIFIED - {"quarry-broken"}
    assert manifest(tmp_path)["failed"] == ["quarry-broken"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--fps", 0),
        ("--size", "641x360"),
        ("--size", "640"),
        ("--size", "large"),
        ("--clip-seconds", "nan"),
        ("--clip-seconds", 0.01),
        ("--split", "80/20"),
        ("--split", "0/0/0"),
        ("--split", "nan/1/1"),
        ("--release", "unknown"),
        ("--out", "gs://bucket/clips"),
    ],
)
def test_a_wrong_call_writes_nothing(audited, tmp_path, flags):
    assert flags[0].strip("-") in command(audited.home, tmp_path / "out", *flags, status=2).err
    assert not (tmp_path / "out").exists()


def test_with_nothing_to_export_the_folder_stays_free(audited, tmp_path):
    assert "6 slower than 120 fps" in command(audited.home, tmp_path, "--fps", 120, status=2).err
    with pytest.raises(UsageError, match="6 without a whole clip"):
        export(audited.home, tmp_path, clip_seconds=60.0)
    assert export(audited.home, tmp_path, fps=1, clip_seconds=10.0).left_out["without a whole clip"] == 5


@pytest.mark.parametrize("kind", ["webdataset", "lerobot"])
def test_an_anonymous_export_names_no_title_session_or_path(audited, tmp_path, kind):
    sessions = export(audited.home, tmp_path, format=kind, fps=5, depth=True, anonymize=True).sessions
    assert {session.title for session in sessions} == {"Game 1", "Game 2", "Game 3"}
    assert all(re.fullmatch("session-[0-9a-f]{12}", session.session_id) for session in sessions)
    everything = b""
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        text = str(pq.read_table(file).to_pydict()) if file.suffix == ".parquet" else ""
        everything += f"{file.relative_to(tmp_path)}{text}".encode() + file.read_bytes()
    assert b"walk_in_Game" in everything
    assert not re.findall(rb"(?i)marble|quarry|orchard|secret|delivery|" + re.escape(bytes(audited.home)), everything)


def test_a_frozen_release_outlives_its_logs_but_not_a_withdrawn_permission(audited, tmp_path):
    home = shutil.copytree(audited.home, tmp_path / "home")
    gamerec("release", "freeze", "default", "--home", home, status=0)
    withdrawn = tmp_path / "withdrawn.toml"
    withdrawn.write_text(f"[deliveries.old]\npath = '{audited.sources / 'marble-sixty'}'\ntrainable = false\n")
    log = audited.sources / "quarry-late-input" / "clip.jsonl"
    log.rename(tmp_path / "log")
    try:
        command(home, tmp_path / "out", "--config", withdrawn, status=0)
    finally:
        (tmp_path / "log").rename(log)
    assert exported(tmp_path / "out") == CERTIFIED - {"marble-sixty"}
    assert manifest(tmp_path / "out")["left_out"]["non-trainable"] == 2


def test_sources_may_lie_on_s3(audited, tmp_path):
    with mock_aws():
        upload(None, audited.sources / "quarry-broken", "recordings", "quarry-broken")
        home = shutil.copytree(audited.home, tmp_path / "home")
        move_to_s3(Home.open(home))
        export(home, tmp_path / "out", fps=5)
    plain_s3_client.cache_clear()
    (first, *_) = samples(tmp_path / "out", "quarry-broken")
    assert numbers_in(first.pictures) == [0, 6, 12, 18, 24]


def move_to_s3(home):
    """The store is told of the move, since a scan's child process would not see the mock."""
    record = home.session("quarry-broken")
    moved = record.recording.model_copy(update={"root": "s3://recordings/quarry-broken"})
    home.sessions.put(record.session_id, record.model_copy(update={"recording": moved}))
