"""Sessions of the second engine that are easy to misjudge."""

import pytest

from tests.benchmarks.clip_accuracy import is_away
from tests.commands import gamerec, query
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("spec", "status", "cause"),
    [
        pytest.param(
            Spec("m30066", 30066, "first", "terrain", 103, 30, 15, ("zoom", "loading"), None),
            "certified",
            None,
            id="a zoom that hardly settles",
        ),
        pytest.param(
            Spec("m30127", 30127, "first", "interior", 76, 60, 15, ("zoom", "cutscene"), "focal-wrong"),
            "withheld",
            "focal_length",
            id="a wrong lens that passes for a zoom",
        ),
        pytest.param(
            Spec("m30135", 30135, "vehicle", "terrain", 99, 60, 15, (), "position-late"),
            "withheld",
            "position_lag",
            id="a late position at a steady speed",
        ),
        pytest.param(
            Spec("m30189", 30189, "first", "interior", 84, 30, 15, ("zoom", "taa"), "position-slip"),
            "withheld",
            "position_lag",
            id="a slip among zooms",
        ),
    ],
)
def test_the_verdict_is_right(spec, status, cause, tmp_path):
    record(tmp_path, spec)
    (report,) = gamerec("audit", tmp_path, "--json").json_lines()
    assert (report["sync_status"], report["geometry_cause"]) == (status, cause)


@pytest.mark.parametrize("crf", [28.6, 29.4])
def test_a_hand_that_matches_a_cutscene_by_chance_proves_none_of_it(crf, tmp_path):
    spec = Spec("watches", 23, "orbit", "town", 80, 30, 12, ("cutscene",), layout="clip")
    record(tmp_path / "sources", spec, crf)
    gamerec("run", tmp_path / "sources", "--home", tmp_path / "home", "--no-embed", status=0)
    proved = [frame for (frame,) in query(tmp_path / "home", "select frame from frames where is_proved")]
    assert proved and not is_away(spec)[proved].any()
