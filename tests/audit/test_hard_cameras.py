"""Sessions of the second engine that are easy to misjudge."""

import pytest

from tests.benchmarks.audit_second_engine import draw
from tests.commands import gamerec
from tests.recorder3d.session import record

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("seed", "status", "cause"),
    [
        pytest.param(30066, "certified", None, id="a zoom that hardly settles"),
        pytest.param(30127, "withheld", "focal_length", id="a wrong lens that passes for a zoom"),
        pytest.param(30135, "withheld", "position_lag", id="a late position at a steady speed"),
        pytest.param(30189, "withheld", "position_lag", id="a slip among zooms"),
    ],
)
def test_the_verdict_is_right(seed, status, cause, tmp_path):
    record(tmp_path, draw(seed))
    (report,) = gamerec("audit", tmp_path, "--json").json_lines()
    assert (report["sync_status"], report["geometry_cause"]) == (status, cause)
