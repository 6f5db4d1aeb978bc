"""At night a codec drops much of the picture's motion. That accuses no stream, and passes no wrong one."""

import pytest

from gamerec_platform import open_recording
from tests.recorder3d import session
from tests.recorder3d.spec import draw_spec

pytestmark = pytest.mark.slow


def audited(folder, *drawn):
    session.record(folder, draw_spec("night", *drawn, "engine", 15))
    return open_recording(folder / "night").audit()


def test_a_cutscene_at_night_is_no_frozen_picture(tmp_path):
    audit = audited(tmp_path, 97038, "first", ("night", "zoom", "cutscene"), None)
    assert audit.sync_status == "certified" and "stream_frozen" not in audit.findings["code"].to_pylist()


def test_a_wrong_lens_at_night_is_not_proved(tmp_path):
    audit = audited(tmp_path, 99027, "orbit", ("night", "taa"), "focal-wrong")
    assert audit.sync_status != "certified"
    assert not [row for row in audit.sync_spans.to_pylist() if (row["stream"], row["status"]) == ("pose", "aligned")]
