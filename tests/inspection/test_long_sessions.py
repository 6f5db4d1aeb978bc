import numpy as np
import pyarrow as pa
import pytest

from gamerec_platform.model.findings import Finding
from gamerec_platform.model.recording import Clock, RecordingInfo
from gamerec_platform.model.schemas import FRAMES, SYNC_WINDOWS, conform
from gamerec_platform.model.settings import SessionSettings
from gamerec_platform.outputs.inspection import render_page
from gamerec_platform.outputs.inspection.charts import lag_chart, route
from gamerec_platform.outputs.inspection.preview import Preview
from gamerec_platform.outputs.inspection.subject import Subject, choose_excerpt

FPS, LENGTH, SLIP = 60, 2 * 3600 * 60, 300_060
STREAMS = ("depth", "pose", "input")


@pytest.fixture(scope="module")
def subject():
    """Two hours, with one window out of tolerance, one teleport, and a thousand findings."""
    frames, starts = np.arange(LENGTH), np.arange(0, LENGTH, 180)
    east, north = np.cumsum(np.random.default_rng(0).normal(size=(2, LENGTH)), axis=1)
    rows = {"frame": frames, "pos_x": east + 900 * (frames > 1000), "pos_y": north, "yaw_deg": east, "mouse_dx": north}
    windows = {"start_frame": starts, "end_frame": starts + 180, "lag_frames": 3 * (starts == SLIP)}
    audit = {"session_id": "long", "sync_status": "withheld", "audit_mode": "full", "repaired": False}
    audit |= {"fps": FPS, "frames": LENGTH, "duration_s": LENGTH / FPS, "width": 1920, "height": 1080}
    for stream in STREAMS:
        audit |= {f"has_{stream}": True, f"{stream}_measured_share": 1}
        audit |= {f"{stream}_lag_frames": 0, f"{stream}_shift_frames": 0}
    notes = [Finding("info", "idle_stretch", "Idle.", start, start + 9) for start in range(0, 999_00, 100)]
    windows["confidence"] = np.full(len(starts), 0.9)
    return Subject(
        RecordingInfo(session_id="long", layout="engine", root=""),
        SessionSettings(title="Long"),
        Clock(np.arange(LENGTH + 1) / FPS, FPS),
        audit | {"pose_is_metric": True},
        [Finding("error", "lag_slip", "It slips.", SLIP, SLIP + 180), *notes],
        pa.concat_tables(conform(SYNC_WINDOWS, windows, stream=stream) for stream in STREAMS),
        conform(FRAMES, rows),
        pa.table({"shift_x": east}),
    )


def test_all_but_the_pictures_stays_small(subject):
    page = render_page(subject, choose_excerpt(subject), Preview())
    assert len(page) < 500_000
    assert "800 more are left out" in page


@pytest.mark.parametrize(("at_s", "focus"), [(None, SLIP), (0, 0), (61.5, 3690), (7200, LENGTH - 1)])
def test_the_stretch_is_short_and_holds_its_frame(subject, at_s, focus):
    stretch = choose_excerpt(subject, at_s)
    assert 0 <= stretch.start <= stretch.focus == focus < stretch.end <= LENGTH
    assert len(stretch) == 240


def test_one_bad_window_is_not_thinned_away(subject):
    (mark,) = (mark for mark in lag_chart(subject, "depth").marks if mark["is_outside"])
    assert mark["start"] <= SLIP < mark["end"]
    assert mark["lag"] == 3


def test_no_line_is_drawn_over_a_teleport(subject):
    assert route(subject, choose_excerpt(subject)).whole.count("M") == 2
