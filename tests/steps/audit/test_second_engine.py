"""Modern cameras, and what --repair and --salvage make of their faults, from the files to the catalog and an export."""

import io
import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest

from tests.commands import gamerec, query, verdicts
from tests.recorder.media import sha256, write_json, write_jsonl
from tests.recorder3d.play import play
from tests.recorder3d.session import record
from tests.recorder3d.spec import Spec
from tests.recorder3d.world import World
from tests.safety.sessions import clips_in, values

pytestmark = pytest.mark.slow
TWIN = Spec("twin", 7, "first", "town", 90, 30, 8)
CAR = Spec("car", 8, "vehicle", "town", 80, 30, 14)
SLIP = range(120, 300)  # the middle 6 s
POSE = "select pos_x, pos_y, pos_z, yaw_deg, pitch_deg, roll_deg from frames where session_id = ? order by frame"


def declare_near_plane(folder, factor):
    contract, meta = folder / "depth/decode_contract.json", folder / "depth/depth_meta.jsonl"
    for path in (contract, meta):
        path.write_text(path.read_text().replace('"near_plane_cm": 3', f'"near_plane_cm": {3 * factor}'))
    hash_again(folder)


def declare_fields_of_view(folder, half_angles):
    log = folder / "telemetry/camera.jsonl"
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    write_jsonl(log, (row | {"fov_horizontal_deg": 2 * np.degrees(half_angles[row["frame"]])} for row in rows))
    hash_again(folder)


def hash_again(folder):
    session = json.loads((folder / "session.json").read_text())
    for name, entry in session["files"].items():
        entry |= {"size_bytes": (folder / name).stat().st_size, "sha256": sha256(folder / name)}
    write_json(folder / "session.json", session)


@pytest.fixture(scope="module")
def conventions(tmp_path_factory):
    sources = tmp_path_factory.mktemp("conventions")
    for name, fault in {"twin": None, "near": None, "mirrored": "depth-mirrored", "radians": "yaw-radians"}.items():
        record(sources, replace(TWIN, name=name, fault=fault))
    declare_near_plane(sources / "near", 3)
    return sources


@pytest.fixture(scope="module")
def slipping(tmp_path_factory):
    sources = tmp_path_factory.mktemp("slipping")
    return sources, record(sources, replace(CAR, fault="slip")), record(tmp_path_factory.mktemp("car"), CAR)


def exported(home, out, suffix):
    """Each session's files of one kind, by the first frame of their clip."""
    options = ("--format", "webdataset", "--clip-seconds", 1, "--depth", "--with", "duplicates")
    gamerec("export", *options, "--home", home, "--out", out, status=0)
    files = {}
    for shard in out.rglob("*.tar"):
        with tarfile.open(shard) as tar:
            files |= {member.name: tar.extractfile(member).read() for member in tar}
    clips = {name.removesuffix(".json"): json.loads(data) for name, data in files.items() if name.endswith(".json")}
    return {(clip["session_id"], clip["first_frame"]): (clip, files[key + suffix]) for key, clip in clips.items()}


def test_a_convention_is_named_and_after_a_repair_the_session_equals_its_twin(conventions, tmp_path):
    home = tmp_path / "home"
    said = gamerec("run", conventions, "--home", home, "--no-embed", status=0)
    assert verdicts(home) == {"twin": "certified", "near": "certified", "mirrored": "withheld", "radians": "withheld"}
    assert "--repair" in said.err and "The depth is mirrored" in said.out
    causes = dict(query(home, "select session_id, cause from geometry where status = 'wrong'"))
    assert causes == {"mirrored": "depth_mirrored", "radians": "radians"}
    faulty = "select session_id, stream from stream_verdicts where status != 'aligned' order by all"
    assert query(home, faulty) == [("mirrored", "depth"), ("radians", "pose")]
    near = "select depth_scale, depth_is_metric, repaired from geometry natural join sessions where session_id = ?"
    assert query(home, near, "near") == [(pytest.approx(1 / 3, rel=0.05), False, False)]

    gamerec("run", conventions, "--home", home, "--no-embed", "--repair", status=0)
    assert query(home, "select verdict, count(*), bool_and(depth_is_metric) from sessions group by 1 order by 1") == [
        ("certified", 1, True),
        ("repaired", 3, True),
    ]
    repairs = dict(query(home, "select session_id, cause from repairs"))
    assert repairs == {"mirrored": "depth_mirrored", "radians": "radians", "near": "depth_scale"}
    np.testing.assert_allclose(query(home, POSE, "radians"), query(home, POSE, "twin"), atol=0.05)
    medians = "select depth_median_m from samples where session_id = ? order by frame"
    clips = exported(home, tmp_path / "clips", ".depth.npz")
    undone = {
        s["session_id"]: s["repair"] for s in json.loads((tmp_path / "clips/manifest.json").read_text())["sessions"]
    }
    assert (undone["twin"], undone["mirrored"]["correction"]["depth_flips"]) == ({}, [1])

    def metres(name):
        clip, data = clips[name, min(first for _, first in clips)]
        k, top, far_m = (clip["depth"][key] for key in ("k", "top_code", "far_m"))
        return np.expm1(np.log1p(k) * np.load(io.BytesIO(data))["codes"] / top) / k * far_m

    for name in ("mirrored", "near"):
        np.testing.assert_allclose(query(home, medians, name), query(home, medians, "twin"), rtol=0.05)
        assert np.percentile(np.abs(metres(name) / metres("twin") - 1), 90) < 0.06


def test_salvage_keeps_the_aligned_spans_and_a_repair_then_shifts_the_slip(slipping, tmp_path):
    (sources, _, sound), home = slipping, tmp_path / "home"
    lost = "select list(frame order by frame) filter (not is_aligned) from frames"
    assert "--salvage" in gamerec("run", sources, "--home", home, "--no-embed", status=0).err
    assert verdicts(home) == {"car": "withheld"}

    gamerec("run", sources, "--home", home, "--no-embed", "--salvage", status=0)
    [(frames,)] = query(home, lost)
    assert verdicts(home) == {"car": "partial"}
    assert set(SLIP) <= set(frames) and len(frames) < len(SLIP) + 3 * CAR.fps
    hours = "select 3600 * hours, 3600 * salvaged_hours, certified_hours from release_stats"
    assert query(home, hours) == [pytest.approx((kept_s := CAR.seconds - len(frames) / CAR.fps, kept_s, 0))]
    assert query(home, "select count(pos_x) + count(keys) from frames where not is_aligned") == [(0,)]
    assert query(home, "select count(*) > 0, bool_and(is_aligned) from samples join frames using (frame)") == [
        (True, True)
    ]
    starts = [first for _, first in exported(home, tmp_path / "clips", ".json")]
    assert starts and not {start + row for start in starts for row in range(CAR.fps)} & set(SLIP)
    gamerec("card", "--home", home, status=0)
    card = (home / "cards/default/README.md").read_text("utf-8")
    assert "Salvaged from faulty sessions" in card and "| Salvaged | Frames |" in card and "\\|" not in card
    assert query(home, "select distinct source from motion_windows") == [("pose",)]
    assert "the card in" not in gamerec("status", "--home", home, status=0).out

    gamerec("run", sources, "--home", home, "--no-embed", "--salvage", "--repair", status=0)
    assert "the card in cards/default" in gamerec("status", "--home", home, status=0).out
    [(seams,)] = query(home, lost)
    assert query(home, "select sync_status, repaired, cause from sessions join repairs using (session_id)") == [
        ("partial", True, "lag_slip")
    ]
    assert {SLIP.start, SLIP.stop} <= set(seams) and len(seams) < len(SLIP) / 2
    kept = np.setdiff1d(np.arange(CAR.frames), seams)
    np.testing.assert_allclose(
        np.array(query(home, POSE, "car"))[kept, :3].astype(float), sound.pose[kept, :3], atol=0.01
    )

    gamerec("run", sources, "--home", home, "--no-embed", "--no-salvage", status=0)
    assert verdicts(home) == {"car": "withheld"}


@pytest.mark.parametrize(
    ("rig", "world", "effects"),
    [
        ("first", "town", ("zoom",)),
        ("first", "interior", ("night",)),
        ("orbit", "town", ("repeat",)),
        ("topdown", "town", ("rain",)),
    ],
)
def test_a_sound_modern_camera_is_certified_in_every_stream(tmp_path, rig, world, effects):
    spec = Spec("sound", 3, rig, world, 60 if rig == "topdown" else 85, 60 if "repeat" in effects else 30, 10, effects)
    record(tmp_path / "sources", spec)
    gamerec("run", tmp_path / "sources", "--home", home := tmp_path / "home", "--no-embed", status=0)
    assert query(home, "select status, count(*) from stream_verdicts group by 1") == [("aligned", 4)]
    [(zoomed, repeated)] = query(home, "select avg(is_zoomed::int), avg(is_duplicate::int) from frames")
    assert (zoomed > 0) == ("zoom" in effects)
    assert repeated == pytest.approx(0.25 * ("repeat" in effects), abs=0.06)


def test_no_zoomed_frame_leaves_with_the_wide_lens(tmp_path):
    spec = Spec("scope", 3, "first", "town", 85, 30, 10, ("zoom",))
    game = play(spec, World(spec.world, spec.rng("world")))
    zooms = game.views[game.shown(np.arange(spec.frames)), 6]
    record(tmp_path / "sources", spec)
    for is_declared in (False, True):
        if is_declared:
            declare_fields_of_view(tmp_path / "sources/scope", np.arctan(np.tan(np.radians(spec.fov_deg / 2)) / zooms))
        home, out = tmp_path / f"home-{is_declared}", tmp_path / f"clips-{is_declared}"
        gamerec("run", tmp_path / "sources", "--home", home, "--no-embed", status=0)
        gamerec("export", "--format", "webdataset", "--clip-seconds", 0.2, "--home", home, "--out", out, status=0)
        clips = clips_in(out)["scope"]
        frames = values(clips, "frame")
        scales = values(clips, "focal_scale") if is_declared else 1
        assert np.abs(zooms[frames] / scales - 1).max() < 0.1
        assert (zooms[frames].max() > 1.3) == is_declared and len(frames) > 0.25 * spec.frames
