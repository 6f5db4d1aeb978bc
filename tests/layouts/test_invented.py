"""Three invented layouts against their `engine` twin: by a mapping that is written, and by one that is guessed."""

import io
import json
import shutil
import tarfile

import numpy as np
import pytest

from gamerec_platform.model.schemas import POSE_COLUMNS
from tests.commands import gamerec, query
from tests.layouts.invented import INVENTED, LAB
from tests.layouts.stages import audited

pytestmark = pytest.mark.slow
INPUT = ("keys", "keys_down", "keys_up", "buttons", "buttons_down", "buttons_up", "mouse_dx", "mouse_dy")


def assert_is_the_twin(read, twin):
    assert (read.status, read.faults) == ("certified", [])
    for name in INPUT:
        assert read[name] == twin.read[name], name
    for name in ("t_s", *POSE_COLUMNS):
        np.testing.assert_allclose((np.subtract(read[name], twin.read[name]) + 180) % 360, 180, atol=1e-4, err_msg=name)
    [geometry], [audit] = (read.tables[name].to_pylist() for name in ("geometry", "audits"))
    assert geometry["depth_scale"] == pytest.approx(1, abs=0.1)
    assert (audit["pose_is_metric"], audit["depth_has_scale"]) == (True, True)
    assert [audit[name] for name in ("fx", "fy", "cx", "cy")] == pytest.approx([160, 160, 160, 90])


@pytest.mark.parametrize("layout", INVENTED)
def test_a_mapping_gives_the_tables_of_the_twin(invented, twin, layout):
    toml = INVENTED[layout][1]
    assert len(toml.strip().splitlines()) < 30
    assert_is_the_twin(audited(invented[layout], toml), twin)


@pytest.mark.parametrize("layout", INVENTED)
def test_the_guess_works_unedited(invented, twin, layout):
    toml = gamerec("layout", "guess", invented[layout], status=0).out
    assert_is_the_twin(audited(invented[layout], toml), twin)


def test_a_guess_says_what_the_pixels_cannot_tell_and_what_the_audit_refutes(invented, tmp_path):
    folder = shutil.copytree(invented["rig"], tmp_path / "walk")
    (folder / "disparity.npy").unlink()
    (folder / "notes.txt").write_text("Recorded on Tuesday.\n")
    np.save(folder / "cameras.npy", np.load(folder / "cameras.npy")[::-1])
    guess = gamerec("layout", "guess", folder, "--name", "walks", status=1)
    assert "[layouts.walks.pose]" in guess.out and "pose misaligned" in guess.out
    assert "# unsure: units_per_metre" in guess.out and "# Not used: notes.txt" in guess.out


def test_mapped_depth_keeps_its_precision_in_an_export(invented, twin, tmp_path):
    (config := tmp_path / "gamerec.toml").write_text(LAB)
    home, out = tmp_path / "home", tmp_path / "clips"
    gamerec("run", invented["lab"], "--config", config, "--home", home, "--no-embed", status=0)
    assert query(home, "select title, layout, sync_status, depth_is_metric from sessions") == [
        ("Breach", "lab", "certified", True)
    ]
    flags = ("--format", "webdataset", "--clip-seconds", 1, "--depth", "--size", "320x180")
    gamerec("export", "--home", home, "--out", out, *flags, status=0)
    with tarfile.open(next(out.rglob("*.tar"))) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    key = next(name for name in files if name.endswith(".json")).removesuffix("json")
    about, codes = json.loads(files[f"{key}json"]), np.load(io.BytesIO(files[f"{key}depth.npz"]))["codes"]
    curve = about["depth"]
    metres = ((1 + curve["k"]) ** (codes / curve["top_code"]) - 1) / curve["k"] * curve["far_m"]
    source = twin.metres[about["first_frame"] :][: len(codes)]
    np.testing.assert_allclose(metres[source < 900], source[source < 900], rtol=2e-4, atol=1e-4)
    assert (codes[np.isnan(source)] > curve["max_valid_code"]).all()
