"""A picture whose motion a codec has dropped accuses nobody, and proves nothing either."""

from dataclasses import replace

import numpy as np
import pytest

from gamerec_platform import open_recording
from tests.recorder3d import session
from tests.recorder3d.spec import draw_spec

pytestmark = pytest.mark.slow
AT_NIGHT = draw_spec("night", 97038, "first", ("night", "zoom", "cutscene"), None, "engine", 15)


def audited(folder, spec):
    cut = session.record(folder, spec)
    result = open_recording(folder / spec.name).audit()
    return result, cut


def test_a_cutscene_at_night_is_no_frozen_picture(tmp_path):
    result, _ = audited(tmp_path, AT_NIGHT)
    assert result.sync_status == "certified" and "stream_frozen" not in result.findings["code"].to_pylist()


def test_a_picture_that_does_freeze_at_night_is_still_named(tmp_path):
    result, cut = audited(tmp_path, replace(AT_NIGHT, effects=("night",), fault="picture-frozen", fps=30))
    frozen = [row for row in result.findings.to_pylist() if row["code"] == "stream_frozen"]
    assert result.sync_status == "withheld"
    assert np.isin([row["start_frame"] + 5 for row in frozen], cut.frozen).all() and frozen
