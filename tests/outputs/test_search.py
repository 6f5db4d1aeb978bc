import hashlib

import numpy as np
import pytest
from PIL import Image

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import MotionSettings
from gamerec_platform.outputs.search import nearest_clips, write_contact_sheet
from tests.simulated import OLD, images_of, simulate

TEXT = np.full(16, 0.25, np.float32)


def built(folder, sources):
    build_catalog(folder / "catalog.duckdb", sources, MotionSettings())
    return folder / "catalog.duckdb"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("sources"), seconds=5)


@pytest.fixture(scope="module")
def catalog(sources, tmp_path_factory):
    return built(tmp_path_factory.mktemp("catalog"), sources)


def test_hits_are_the_nearest_clips_that_are_not_blank(catalog):
    rows = (
        open_catalog(catalog).sql("select session_id, frame, rgb_embedding from samples where not is_blank").fetchall()
    )
    expected = sorted(rows, key=lambda row: -TEXT @ row[2])
    hits = nearest_clips(catalog, TEXT, 1000, None)
    assert hits.column_names == ["session_id", "title", "frame", "t_s", "similarity", "clip_id", "caption"]
    assert hits["similarity"].to_pylist() == pytest.approx([TEXT @ row[2] for row in expected], abs=1e-5)
    assert [(hit["session_id"], hit["frame"]) for hit in hits[:5].to_pylist()] == [row[:2] for row in expected[:5]]


def test_a_release_limits_the_search(catalog):
    members = (
        open_catalog(catalog).execute("select session_id from release_sessions where release = ?", [OLD]).fetchall()
    )
    assert set(nearest_clips(catalog, TEXT, 1000, OLD)["session_id"].to_pylist()) == {name for (name,) in members}


@pytest.mark.parametrize(
    ("text", "limit", "release", "complaint"),
    [(TEXT, 0, None, "at least 1"), (TEXT, 5, "v9", "the releases are: v1, v2"), (TEXT[:8], 5, None, "another model")],
)
def test_a_wrong_call_is_explained(catalog, text, limit, release, complaint):
    with pytest.raises(UsageError, match=complaint):
        nearest_clips(catalog, text, limit, release)


def test_a_catalog_without_embeddings_says_how_to_get_them(tmp_path):
    with pytest.raises(UsageError, match=r"no embedded frames.*--no-embed"):
        nearest_clips(built(tmp_path, {}), TEXT, 5, None)


def test_a_condition_cannot_read_the_files_that_the_search_reads(catalog):
    with pytest.raises(UsageError, match="may not read files"):
        nearest_clips(catalog, TEXT, 5, None, "session_id in (select session_id from embeddings)")


def test_lost_vectors_are_explained(tmp_path):
    sources = simulate(tmp_path, seconds=5)
    catalog = built(tmp_path, sources)
    sources["embeddings"][0].unlink()
    with pytest.raises(UsageError, match="`gamerec run` builds it again"):
        nearest_clips(catalog, TEXT, 5, None)


def test_the_contact_sheet_shows_the_hits_in_order(catalog, sources, tmp_path):
    hits = nearest_clips(catalog, TEXT, 4, None)
    write_contact_sheet(hits, images_of(sources), tmp_path / "new/sheet.png")
    sheet = Image.open(tmp_path / "new/sheet.png")
    for rank, session_id in enumerate(hits["session_id"].to_pylist()):
        middle = (1 + rank % 2 * 2) * sheet.width // 4, (1 + rank // 2 * 2) * sheet.height // 4
        assert sheet.getpixel(middle) == pytest.approx(tuple(hashlib.sha256(session_id.encode()).digest()[:3]), abs=6)
    with pytest.raises(UsageError, match=r"\.png or \.jpg"):
        write_contact_sheet(hits, images_of(sources), tmp_path / "sheet.text")
