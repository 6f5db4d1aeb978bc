"""From recorded play to clips, searches, selections and their exports."""

import json
import tarfile

import numpy as np
import pytest
from PIL import Image

from gamerec_platform import ClipDataset
from tests.benchmarks.clip_accuracy import is_away
from tests.browser import browser_page  # noqa: F401
from tests.commands import files_holding, gamerec, query
from tests.layouts.invented import save
from tests.manual import blocks
from tests.steps.clips.conftest import SPECS

pytestmark = pytest.mark.slow
PICKED = "select clip_id from selection_clips where selection = ? order by rank"


def flags(home, name, session):
    return np.array(query(home, f"select {name} from frames where session_id = ? order by frame", session), bool)[:, 0]


def exported(out):
    for shard in sorted(out.rglob("*.tar")):
        with tarfile.open(shard) as tar:
            yield from (json.load(tar.extractfile(member)) for member in tar if member.name.endswith(".json"))


@pytest.mark.parametrize("name", SPECS)
def test_menus_and_loading_screens_are_flagged_and_cutscenes_and_standing_still_are_not(played, name):
    truth = is_away(SPECS[name]) & (name in ("paused", "loads"))
    assert (flags(played, "is_menu", name) != truth).sum() <= 2


def test_clips_tile_their_session_and_span_no_cut(played):
    totals = "select bool_and(total = frames), max(longest) from sessions join ({}) using (session_id)"
    own = "select session_id, sum(end_frame - start_frame) as total, max(duration_s) as longest from clips group by 1"
    assert query(played, totals.format(own)) == [(True, pytest.approx(3))]
    inside = "from clips join frames using (session_id) where frame > start_frame and frame < end_frame"
    assert query(played, f"select count(*) filter (follows_pause) {inside}") == [(0,)]
    assert query(played, "select distinct menu_share from clips order by 1") == [(0,), (1,)]


def test_a_caption_says_what_the_columns_say(played):
    sql = "select caption, motion_class, terrain, actions from clips where clip_id = 'paused@0'"
    [(caption, motion, terrain, actions)] = query(played, sql)
    assert (motion, actions) == ("turn", ["fire", "move_forward"])
    assert caption == (
        f"The camera turns right while moving forward in a scene labelled {terrain}, "
        "with the actions fire and move forward."
    )
    assert query(played, "select distinct caption from clips where menu_share = 1") == [
        ("A menu or a loading screen is shown.",)
    ]


def test_a_trimmed_and_shrunk_copy_is_found_at_its_offset(played):
    assert query(played, "select session_id, original_session_id, offset_s from shared_footage") == [
        ("Bootleg.copy", "chats", pytest.approx(1.1, abs=0.05))
    ]
    copies = dict(query(played, "select clip_id, duplicate_of from clips where duplicate_of is not null"))
    assert copies["Bootleg.copy@0"] == "chats@0" and all(name.startswith("Bootleg") for name in copies)


def test_the_manuals_question_names_the_copy_and_not_the_original(played):
    (question,) = (sql for sql in blocks("docs/analyst.md", "sql") if "near_duplicates" in sql)
    assert [row for row in query(played, question) if "duplicate" in row[2]] == [
        ("default", "Bootleg.copy", "near-duplicate of chats")
    ]
    assert query(played, "select matched_share > 0.9 from near_duplicates") == [(True,)]


def test_search_by_text_and_telemetry_and_by_example(played, tmp_path):
    def found(*words):
        return [hit["clip_id"] for hit in gamerec("search", *words, "--json", "--home", played, status=0).json_lines()]

    firing = "motion_class = 'turn' and 'fire' in actions"
    assert {*found("a street", "--where", firing)} == {
        c for (c,) in query(played, f"select clip_id from clips where {firing}")
    }
    [(sampled,)] = query(played, "select min(clip_id) from clip_samples where session_id = 'loads'")
    assert found("--clip", sampled)[0] == sampled
    save(tmp_path / "screen.png", np.asarray(Image.new("RGB", (320, 180), (14, 16, 24))))
    assert query(
        played,
        "select session_id, menu_share from clips where clip_id = ?",
        found("--image", tmp_path / "screen.png")[0],
    ) == [("loads", 1)]


def test_a_selection_is_repeatable_explained_shown_and_exported(own_home, tmp_path, browser_page):  # noqa: F811
    rule = ("--budget", "30%", "--balance", "title", "--home", own_home)
    said = gamerec("select", "best", *rule, "--sheet", tmp_path / "sheet.html", status=0).out
    gamerec("select", "again", *rule, "--freeze", status=0)
    assert all(word in said for word in ("Breach", "menu", "unproved", "beyond the budget", "a random pick"))
    assert (picked := query(own_home, PICKED, "best")) == query(own_home, PICKED, "again")
    [(share, is_sound, titles)] = query(
        own_home,
        """select sum(duration_s) / (select sum(duration_s) from clips),
           bool_and(menu_share = 0 and duplicate_of is null),
           count(distinct title) from clips semi join selection_clips using (clip_id)""",
    )
    [(usable,)] = query(own_home, "select count(distinct title) from clips where barred_for = [] and duration_s >= 2")
    assert 0.24 < share <= 0.3 and is_sound and titles == usable >= 2
    assert "is frozen" in gamerec("select", "again", "--budget", "10s", "--home", own_home, status=2).err
    browser_page.goto((tmp_path / "sheet.html").as_uri())
    assert browser_page.locator("h2").first.inner_text().startswith(f"Picked: {len(picked)} clips")
    assert browser_page.locator("h2", has_text="Left out, menu").count() == 1
    assert browser_page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    gamerec(
        "export",
        "--selection",
        "best",
        "--format",
        "webdataset",
        "--out",
        tmp_path / "out",
        "--home",
        own_home,
        status=0,
    )
    spans = {row[0]: row[1:] for row in query(own_home, "select clip_id, start_frame, end_frame, caption from clips")}
    clips = list(exported(tmp_path / "out"))
    assert {clip["clip_id"] for clip in clips} == {name for (name,) in picked}
    for clip in clips:
        start, end, caption = spans[clip["clip_id"]]
        assert start <= clip["first_frame"] < clip["end_frame"] <= end and clip["caption"] == caption

    gamerec("remove", "loads", "--home", own_home, status=0)
    assert query(own_home, PICKED, "again") == [row for row in picked if not row[0].startswith("loads")] != picked
    assert files_holding(own_home, "loads@") == []


def test_a_list_keeps_its_order_and_a_text_pulls_the_pick(own_home, tmp_path):
    (ids := tmp_path / "ids.csv").write_text(
        "\ufeffMy pick\r\n\r\nScore;Clip_ID\r\n1;paused@0\r\n2;chats@0\r\n", "utf-8"
    )
    gamerec("select", "listed", "--from", ids, "--home", own_home, status=0)
    assert query(own_home, PICKED, "listed") == [("paused@0",), ("chats@0",)]
    gamerec("select", "cars", "--budget", "3s", "--like", "a car on a road", "--home", own_home, status=0)
    assert query(own_home, PICKED, "cars")[0][0].startswith("loads")


def test_a_hand_picked_selection_keeps_its_spans_when_clips_get_another_length(home, tmp_path):
    spans = "select start_frame, end_frame from selection_clips"
    for max_s in (2, 1.5):
        (home / "gamerec.toml").write_text(f"clips.max_s = {max_s}")
        gamerec("run", "--no-embed", "--home", home, status=0)
        if max_s == 2:
            (ids := tmp_path / "ids.txt").write_text("deep@60")
            gamerec("select", "mine", "--from", ids, "--home", home, status=0)
        gamerec("select", "mine", "--home", home, status=0)
        assert query(home, spans) == [(60, 120)]
    gamerec("export", "--selection", "mine", "--whole-stretches", "--out", tmp_path / "out", "--home", home, status=0)
    assert [item["first_frame"] for item in ClipDataset(tmp_path / "out", rows=59, stride=1)] == [60]


def test_a_wrong_call_is_explained_and_stores_nothing(own_home, tmp_path):
    (ids := tmp_path / "ids.txt").write_text("paused@1\n")
    for flags, words in (
        (("--where", "colour = 'red'"), "not a condition on the clips table"),
        (("--where", "true; drop table clips"), "not a condition on the clips table"),
        (("--where", f"(select count(*) from read_text('{ids}')) > 0"), "may not read files"),
        (("--where", "false"), "can be picked (not wanted by --where"),
        (("--from", ids), "has no clip paused@1"),
        (("--budget", "1s"), "no clip fits in 1s"),
        (("--budget", "10h"), "10h cannot be filled"),
        (("--budget", "130%"), "such as 30%"),
        (("--balance", "colour"), "'colour' is none of"),
    ):
        assert words in gamerec("select", "wrong", *flags, "--home", own_home, status=2).err
    assert not list(own_home.glob("store/selections/*"))


def test_an_export_has_neither_menus_nor_typing(played, tmp_path):
    options = ("--format", "webdataset", "--clip-seconds", 0.5, "--size", "32x18")
    gamerec("export", *options, "--out", tmp_path, "--home", played, status=0)
    away, clips = {name: is_away(spec) for name, spec in SPECS.items()}, list(exported(tmp_path))
    assert {clip["session_id"] for clip in clips} >= {"paused", "loads", "chats"}
    for clip in clips:
        assert away[clip["session_id"]][clip["rows"]["frame"]].sum() <= 1
