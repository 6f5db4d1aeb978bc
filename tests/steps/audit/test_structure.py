"""Each session is two seconds long and has one fault in its files."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.commands import gamerec
from tests.recorder import faults
from tests.recorder.engine_layout import engine
from tests.recorder.make_corpus import restate
from tests.recorder.media import write_video
from tests.recorder.screen_layouts import clip, segments
from tests.recorder.stock import shrunk, take


def short(name):
    return shrunk(faults.trim(take(name), 0, 60))


def edit_lines(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_table(path, column, change):
    table = pq.read_table(path)
    changed = pa.array(change(table[column].to_numpy().copy()), table[column].type)
    pq.write_table(table.set_column(table.column_names.index(column), column, changed), path)


def audit(folder):
    (report,) = gamerec("audit", folder, "--json").json_lines()
    return report["sync_status"], {(finding["severity"], finding["code"]) for finding in report["findings"]}


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda rows: rows[:-2], ("error", "count_mismatch")),
        (lambda rows: rows[:-1], ("warning", "count_off_by_one")),
        (lambda rows: rows[:20] + rows[21:], ("warning", "index_gap")),
        (lambda rows: rows[:21] + rows[20:], ("warning", "index_repeat")),
        (lambda rows: [row.replace('"t_s":1.0,', '"t_s":0.5,') for row in rows], ("warning", "clock_backward")),
    ],
)
def test_rows_are_held_to_the_decoded_frames(tmp_path, change, finding):
    edit_lines(clip(tmp_path, short("s")) / "clip.jsonl", change)
    status, findings = audit(tmp_path)
    assert finding in findings
    assert (status == "withheld") == (finding[0] == "error")


def test_the_manifest_is_held_to_the_video(tmp_path):
    edit_json(clip(tmp_path, short("s")) / "clip.meta.json", frame_count=62, fps=60)
    status, findings = audit(tmp_path)
    assert status == "withheld"
    assert {("error", "count_mismatch"), ("warning", "rate_differs")} <= findings


def test_a_video_that_does_not_open_is_unreadable(tmp_path):
    video = clip(tmp_path, short("s")) / "clip.mp4"
    video.write_bytes(video.read_bytes()[:2000])
    assert audit(tmp_path) == ("unreadable", {("error", "unreadable")})


def test_a_wrong_hash_withholds_whether_or_not_the_video_opens(tmp_path):
    video = engine(tmp_path, short("s")) / "video/prehud.mp4"
    video.write_bytes(video.read_bytes()[:2000])
    status, findings = audit(tmp_path)
    assert status == "withheld"
    assert {("error", "hash_mismatch"), ("error", "unreadable")} <= findings


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda rows: [row.replace("[redacted]", "") for row in rows], ("warning", "text_redacted")),
        (lambda rows: [row.replace("\n", "\r\n") for row in rows], ("warning", "text_changed")),
        (lambda rows: rows[: len(rows) // 2], ("error", "file_truncated")),
    ],
)
def test_a_log_may_be_redacted_and_may_not_lose_records(tmp_path, change, finding):
    edit_lines(engine(tmp_path, short("s")) / "telemetry/input.jsonl", change)
    assert finding in audit(tmp_path)[1]


def test_short_depth_withholds(tmp_path):
    engine(tmp_path, replace(short("s"), depth_m=short("s").depth_m[:-2]))
    status, findings = audit(tmp_path)
    assert (status, ("error", "count_mismatch") in findings) == ("withheld", True)


def test_another_rendition_is_counted_too(tmp_path):
    c = short("s")
    rendition = engine(tmp_path, c, everything=True) / "video/posthud.mp4"
    assert not {code for severity, code in audit(tmp_path)[1] if severity == "error" or code == "audio_length"}
    write_video(rendition, c.rgb[:50], c.fps)
    restate(rendition)
    assert {code for severity, code in audit(tmp_path)[1] if severity == "error"} == {"count_mismatch"}


@pytest.fixture
def delivery(tmp_path):
    """Two segments, with audio."""
    return segments(tmp_path, "delivery", [(shrunk(faults.trim(take("s.r0"), 0, 330)), 2, False)])


def test_a_gap_between_segments_is_a_warning_and_a_pause(delivery):
    for column in ("output_qpc_start", "output_qpc_end"):
        edit_table(delivery / "data/frames.parquet", column, lambda ticks: [*ticks[:300], *ticks[300:] + 5_000_000])
    assert {("warning", "segment_gap"), ("info", "suspected_pause")} <= audit(delivery)[1]


def test_audio_is_held_to_its_declared_length_and_to_the_picture(delivery):
    edit_table(delivery / "data/segments.parquet", "audio_frames", lambda counts: counts + 1)
    assert ("error", "audio_mismatch") in audit(delivery)[1]
    first, second = sorted(delivery.glob("audio/**/*.zst"))
    first.write_bytes(second.read_bytes())
    assert ("warning", "audio_length") in audit(delivery)[1]
