from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.model.findings import Finding
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.restrictions import Restrictions
from gamerec_platform.model.schemas import FRAMES, conform
from gamerec_platform.model.settings import SessionSettings
from gamerec_platform.outputs.inspection.charts import lag_charts, route
from gamerec_platform.outputs.inspection.excerpts import choose_excerpts
from gamerec_platform.outputs.inspection.page import render_page
from gamerec_platform.outputs.inspection.preview import Preview
from gamerec_platform.outputs.inspection.subject import Subject
from gamerec_platform.steps.tracks import Tracks

FPS, LENGTH, SLIP = 60, 2 * 3600 * 60, 300_060
STREAMS = ("depth", "pose", "input")


@pytest.fixture(scope="module")
def subject():
    """Two hours, with one window out of tolerance, one teleport, and a thousand findings."""
    frames = np.arange(LENGTH)
    east, north = np.cumsum(np.random.default_rng(0).normal(size=(2, LENGTH)), axis=1)
    rows = {"frame": frames, "pos_x": east + 900 * (frames > 1000), "pos_y": north, "yaw_deg": east, "mouse_dx": north}
    edges = [(0, SLIP, "aligned", 0), (SLIP, SLIP + 180, "misaligned", 3), (SLIP + 180, LENGTH, "aligned", 0)]
    names = ("stream", "start_frame", "end_frame", "status", "lag_frames", "cause")
    spans = [dict(zip(names, (stream, *span, None), strict=True)) for stream in STREAMS for span in edges]
    audit = {"session_id": "long", "sync_status": "withheld", "audit_mode": "full", "repaired": False}
    audit |= {"fps": FPS, "frames": LENGTH, "duration_s": LENGTH / FPS, "width": 1920, "height": 1080}
    for stream in STREAMS:
        audit |= {f"has_{stream}": True, f"{stream}_measured_share": 1}
        audit |= {f"{stream}_lag_frames": 0, f"{stream}_shift_frames": 0}
    notes = [Finding("info", "idle_stretch", "Idle.", start, start + 9) for start in range(0, 999_00, 100)]
    return Subject(
        RecordingInfo(session_id="long", layout="engine", root=""),
        SessionSettings(title="Long"),
        Clock(np.arange(LENGTH + 1) / FPS, FPS),
        audit | {"pose_is_metric": True},
        [Finding("error", "lag_slip", "It slips.", SLIP, SLIP + 180), *notes],
        Restrictions(),
        conform(FRAMES, rows),
        {"picture": pa.table({"shift_x": east}), "tracks": Tracks.SCHEMA.empty_table()},
        {
            "corrections": [],
            "geometry": [],
            "sync_spans": spans,
            "stream_verdicts": [{"stream": "depth", "status": "misaligned"}],
        },
    )


def test_all_but_the_pictures_stays_small(subject):
    page = render_page(subject, [Preview(excerpt) for excerpt in choose_excerpts(subject)])
    assert len(page) < 500_000
    assert "800 more are left out" in page


@pytest.mark.parametrize(("at_s", "focus"), [(0, 0), (61.5, 3690), (7200, LENGTH - 1)])
def test_the_stretch_is_short_and_holds_its_frame(subject, at_s, focus):
    (stretch,) = choose_excerpts(subject, at_s)
    assert 0 <= stretch.start <= stretch.focus == focus < stretch.end <= LENGTH
    assert len(stretch) == 240


def test_a_short_slip_is_a_fault_or_is_said_to_be_allowed(subject):
    depth, pose, _ = lag_charts(subject)
    assert (depth.tone, depth.headline) == ("faulty", "3 frames (50 ms) late for 3.0 s")
    assert (pose.tone, pose.headline) == ("allowed", f"{depth.headline}, which is short enough to be allowed")


def test_a_still_picture_is_not_said_to_turn(subject):
    still = pa.table({"shift_x": np.full(LENGTH, 0.01), "coherence": np.ones(LENGTH)})
    assert choose_excerpts(replace(subject, findings=[], evidence={"picture": still}))[0].reason == "from the start"


def test_no_line_is_drawn_over_a_teleport(subject):
    assert route(subject, choose_excerpts(subject)[0]).whole.count("M") == 2
