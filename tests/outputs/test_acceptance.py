import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gamerec_platform.outputs import acceptance
from gamerec_platform.outputs.acceptance import Audited, Brief
from tests.commands import gamerec
from tests.recorder import faults
from tests.recorder.engine_layout import engine
from tests.recorder.media import write_json
from tests.recorder.screen_layouts import segments
from tests.recorder.stock import shrunk, take

BRIEF = """
min_width = 128
min_height = 72
min_fps = 30
streams = ["depth", "pose", "input"]
measured = ["depth"]
min_measured_share = 0.5

[hours]
stock = 0.001
"""


def decide(reports, brief, **more):
    return acceptance.decide([Audited(each) for each in reports], {}, brief, **more)


def report(name="a", **changes):
    return {
        **{"session_id": name, "title": "Stock", "sync_status": "certified", "duration_s": 3600, "findings": []},
        **{"width": 1920, "height": 1080, "fps": 60, "claimed_sync_status": None, "production_certified": None},
        **{"has_depth": True, "has_audio": False, "depth_lag_frames": 0, "depth_measured_share": 0.8},
        "proved_s": 2700,
    } | changes


@pytest.mark.parametrize(
    ("brief", "changes", "fault"),
    [
        ({"min_width": 1920, "min_height": 1080}, {"height": 1078}, "below 1920×1080"),
        ({"min_fps": 60}, {"fps": 50}, "50 fps"),
        ({"streams": ["depth"]}, {"has_depth": False}, "no depth"),
        ({"measured": ["depth"]}, {"depth_lag_frames": None}, "could not be measured"),
        ({"measured": ["depth"], "min_measured_share": 0.8}, {"depth_measured_share": 0.7}, "on 70%"),
        ({}, {"sync_status": "unverified"}, "it is unverified"),
    ],
)
def test_each_demand_is_met_at_its_limit_and_rejects_below_it(brief, changes, fault):
    assert decide([report(), report("b")], Brief(**brief)).is_accepted
    decision = decide([report(), report("b", **changes)], Brief(**brief))
    assert (decision.is_accepted, decision.accepted_hours) == (False, 1)
    assert fault in decision.refused_sessions["b"][0]


def test_ntsc_passes_for_its_round_rate():
    assert decide([report(fps=59.94)], Brief(min_fps=60)).is_accepted


def test_hours_are_counted_by_title_and_only_where_certified():
    reports = [report(str(k), duration_s=360) for k in range(10)]
    reports.append(report("late", title="Other", sync_status="withheld"))
    assert decide(reports, Brief(hours={"STOCK": 1}, min_hours=1, min_certified_share=0.5)).is_accepted
    decision = decide(reports, Brief(hours={"Other": 1, "Absent": 1}, min_certified_share=0.5))
    assert decision.hours_by_title == pytest.approx({"Stock": 1, "Other": 0})
    assert [reason.split()[0] for reason in decision.reasons] == ["Other", "Absent"]
    assert not decide(reports, Brief(min_certified_share=0.51)).is_accepted


def test_proved_hours_are_those_of_accepted_sessions():
    reports = [report(), report("b", sync_status="unverified")]
    assert decide(reports, Brief(min_certified_share=0, min_proved_hours=0.75)).is_accepted
    assert "is proved" in decide(reports, Brief(min_certified_share=0, min_proved_hours=0.76)).reasons[0]


def test_a_session_of_unknown_length_counts_against_the_share():
    decision = decide([report(), report("b", sync_status="unreadable", duration_s=None)], Brief())
    assert decision.reasons[0].startswith("50% is certified with 1 session of unknown length taken as average")
    assert decision.summary == (
        "1.00 h accepted, of 1.00 h and 1 session of unknown length; about 50% certified; 0.75 h proved"
    )
    assert decision.certified_share == 0.5


def test_an_audit_that_did_not_finish_rejects():
    assert decide([report()], Brief(), failed=["b"]).reasons == ["the audit of b did not finish"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    for c in (take("sound"), take("late", pose=3)):
        engine(folder, shrunk(faults.trim(c, 0, 180)), crf=20)
    return folder


@pytest.fixture
def delivery(recorded, tmp_path):
    shutil.copytree(recorded / "sound", tmp_path / "delivery/sessions/sound")
    write_index(tmp_path / "delivery", "sessions", session_uuid=["sound"], game=["Stock"])
    return tmp_path / "delivery"


def write_index(delivery, name, **columns):
    (delivery / "metadata").mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), delivery / f"metadata/{name}.parquet")


def require(delivery, brief, *flags, status):
    (path := delivery.with_name("brief.toml")).write_text(brief)
    return gamerec("audit", delivery, "--require", path, *flags, status=status)


def assert_rejected_for(delivery, code):
    """By a brief that asks for no share at all."""
    *reports, decision = require(delivery, "min_certified_share = 0", "--json", status=1).json_lines()
    assert ("error", code) in {(f["severity"], f["code"]) for each in reports for f in each["findings"]}
    assert decision["decision"] == "reject"
    assert "did not all come" in decision["reasons"][0]
    assert decision["disputed_claims"]


def test_a_delivery_that_meets_the_brief_is_accepted(delivery):
    out = require(delivery, BRIEF, status=0).out
    assert out.splitlines()[-1] == "ACCEPT: 6.0 s of 6.0 s accepted; 100% certified; 6.0 s proved."


def test_a_false_claim_is_named_and_rejects(delivery, recorded):
    shutil.copytree(recorded / "late", delivery / "sessions/late")
    out = require(delivery, BRIEF, status=1).out
    assert "late: the supplier says certified, and we find it withheld" in out
    assert out.splitlines()[-1] == "REJECT: 6.0 s of 12.0 s accepted; 50% certified; 6.0 s proved."


def test_a_listed_session_that_is_absent_rejects(delivery):
    write_index(delivery, "sessions", session_uuid=["sound", "gone"], game=["Stock", "Stock"])
    outcome = require(delivery, "min_certified_share = 0", "--json", status=1)
    report, decision = outcome.json_lines()
    assert (report["sync_status"], decision["decision"]) == ("certified", "reject")
    assert decision["reasons"] == ["what the delivery declares did not all come, in: gone"]
    assert "lists 1 sessions that were not downloaded: gone." in outcome.err


def test_a_file_that_only_the_index_lists_rejects(delivery):
    write_index(delivery, "files", session_uuid=["sound"], path=["sessions/sound/video/posthud.mp4"], size_bytes=[9])
    assert_rejected_for(delivery, "file_missing")


def test_a_file_that_the_manifest_lists_rejects(delivery):
    (delivery / "sessions/sound/telemetry/state.jsonl").unlink()
    assert_rejected_for(delivery, "file_missing")


def test_a_declared_segment_that_is_absent_rejects(tmp_path):
    delivery = segments(tmp_path, "delivery", [(shrunk(faults.trim(take("s.r0"), 0, 60)), 1, False)])
    write_json(delivery / "metadata/sessions/s/session.json", {"session_id": "s", "num_segments": 2})
    assert_rejected_for(delivery, "segment_missing")


@pytest.mark.parametrize(
    ("brief", "flags", "named"),
    [("min_widht = 1", [], "min_widht"), ("streams = ['smell']", [], "streams"), ("", ["--quick"], "--quick")],
)
def test_a_wrong_brief_or_a_quick_audit_is_a_wrong_call(delivery, brief, flags, named):
    assert named in require(delivery, brief, *flags, status=2).err
