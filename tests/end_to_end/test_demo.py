"""The demo's home, made with the real model."""

import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.benchmarks.contribution_cuts import appearance, sampled, with_pieces
from tests.catalog.test_docs import QUESTIONS
from tests.commands import SAMPLE, files_holding, gamerec, query, verdicts
from tests.embedded import session


def test_the_sample_is_small_and_carries_its_notice():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*") if path.is_file()) <= 8_000_000
    assert "Contributors to the Freedoom project" in (SAMPLE / "NOTICE").read_text("utf-8")


def test_the_demo_withholds_its_faulty_sessions_and_leaves_nothing_stale(demo_home):
    faulty = [name for name, verdict in verdicts(demo_home).items() if verdict != "certified"]
    assert faulty == ["breach-mirrored", "depth-late-2"]
    assert query(demo_home, "select cause from geometry where status = 'wrong'") == [("depth_mirrored",)]
    assert query(demo_home, "select count(distinct layout) from sessions") == [(5,)]
    assert "stale" not in gamerec("status", "--home", demo_home, status=0).out


def test_every_sample_is_embedded_mapped_and_scored(demo_home):
    vectors = np.array([row for (row,) in query(demo_home, "select rgb_embedding from samples")])
    assert vectors.shape == (8 * 16, 768)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
    assert query(demo_home, "select count(*) > 100 from coverage_points where against = 'v1'") == [(True,)]
    scored = "select count(*) from title_contributions where release = 'v2' and ratio between ratio_low and ratio_high"
    assert query(demo_home, scored) == [(6 + 3,)]  # the pictures of six titles, and the depth of three
    short = "select distinct title, spacing_s from title_contributions where release = 'v2' and reason like '%short%'"
    assert query(demo_home, short) == [("Wanderer", pytest.approx(40 / 16))]


def test_a_title_in_pieces_of_five_seconds_adds_what_it_adds_whole(demo_home):
    rows = query(
        demo_home,
        """select session_id, title, list(rgb_embedding order by frame), any_value(stands_for_s)
           from samples join sessions using (session_id) where not is_blank group by all order by session_id""",
    )
    whole = pa.concat_tables(session(name, title, looks, stands_for_s=each_s) for name, title, looks, each_s in rows)
    stored = "select ratio, ratio_low, ratio_high from title_contributions where (release, title, modality) = (?, ?, ?)"
    [(ratio, low, high)] = query(demo_home, stored, "v2", "Techbase", "rgb")
    assert appearance(whole)["Techbase"]["ratio"] == pytest.approx(ratio)

    pieces = sampled(SAMPLE / "first-delivery/techbase-1", "Techbase", piece_s=5)
    assert len(pieces) == 4 * 16
    assert low < appearance(with_pieces(whole, pieces, "Techbase"))["Techbase"]["ratio"] < high


def test_captions_follow_the_camera_through_a_clip_and_tell_clips_apart(demo_home):
    captions = dict(query(demo_home, "select clip_id, caption from clips where motion_class is not null"))
    moves = "stands still, then turns right while moving right, then turns left while moving forward"
    assert captions["outpost-rfu@300"].startswith(f"The camera {moves} in a scene")
    openings = Counter(" ".join(caption.split()[:6]) for caption in captions.values())
    assert max(openings.values()) < len(captions) / 2


def test_tables_are_zstd_and_come_with_their_manifest(demo_home):
    (frames,) = (demo_home / "store/outputs/frame_tables/citadel-1").glob("*/frames.parquet")
    assert pq.ParquetFile(frames).metadata.row_group(0).column(0).compression == "ZSTD"
    manifest = frames.with_name("manifest.json").read_text()
    assert "binning_rules" in manifest and "keys_mask_bits" in manifest


# The demo has no co-op pair and no copy. tests/catalog/test_docs.py asks those two of a catalog that has them.
@pytest.mark.parametrize("question", [each for each in QUESTIONS if "co-op" not in each and "drop" not in each])
def test_each_documented_query_returns_rows(demo_home, question):
    assert gamerec("sql", QUESTIONS[question], "--format", "json", "--home", demo_home, status=0).out


def test_a_partly_embedded_release_says_so_where_the_figures_stand(demo_home, delivery, tmp_path):
    home = shutil.copytree(demo_home, tmp_path / "home")
    gamerec(
        "run",
        SAMPLE / "first-delivery",
        delivery,
        "--release",
        "v3",
        "--no-embed",
        "--home",
        home,
        "--config",
        SAMPLE / "gamerec.toml",
        status=0,
    )
    gamerec("card", "--release", "v3", "--against", "v1", "--home", home, status=0)
    card, explorer = ((home / "cards/v3" / name).read_text("utf-8") for name in ("README.md", "explorer.html"))
    lack = "32 of the 96 samples of v3 are not embedded."
    assert f"{lack} The grids leave them out, so no overlap is given." in card
    assert (
        "40 × 40 (too few samples)" in card and "| 1.00 |\n" not in card.partition("| Grid")[2].partition("Terrains")[0]
    )
    assert lack in explorer and "its samples are not embedded" in explorer


def test_search_lists_frames_and_draws_them(demo_home, tmp_path):
    found = gamerec(
        "search", "lava cave", "--limit", 3, "--sheet", tmp_path / "sheet.png", "--home", demo_home, status=0
    )
    assert len(found.out.splitlines()) == 2 + 3
    assert np.asarray(Image.open(tmp_path / "sheet.png")).std() > 10


def test_an_anonymous_card_names_no_title_or_session(demo_home, tmp_path):
    home = shutil.copytree(demo_home, tmp_path / "home")
    gamerec("card", "--release", "v2", "--against", "v1", "--anonymize", "--home", home, status=0)
    assert files_holding(home / "cards/v2", "Citadel")
    out = home / "cards/v2~anonymous"
    assert files_holding(out, "Game 1")
    for name in ("Techbase", "Citadel", "Wanderer", "Foundry", "Outpost", "techbase-1", "keep-a.r0000", str(SAMPLE)):
        assert files_holding(out, name) == []
