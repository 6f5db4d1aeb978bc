"""Labels, from the command to what leaves the home."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gamerec_platform.build.snapshot import Snapshot
from gamerec_platform.home.labels import add_labels, frames_between
from gamerec_platform.model.labels import Statement
from gamerec_platform.model.recording import Clock
from gamerec_platform.outputs.gate import CARD, LOOKING, Gate
from gamerec_platform.store.home import Home
from tests.commands import files_holding, gamerec, query, verdicts
from tests.panning import panning
from tests.recorder.screen_layouts import clip
from tests.safety.sessions import clips_in, run, settings, sound, values

pytestmark = pytest.mark.slow
FRAMES, DEAD = 300, slice(450, 750)
SAID = "select session_id, start_frame, end_frame, kind, value, note, source from labels"
UNTIDY = (
    'Labels of March;;;;;\r\n\r\nSession ID;Kind;Start_S;End_S;Value;Note\r\nplain;Tag;1,5;2,5;Boß;"a; b"\r\n;;;;;\r\n'
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    sound(folder / "delivery", "plain", 1, frames=FRAMES)
    capture = panning("dies", seed=2, frames=1200)
    capture.mouse[DEAD], capture.keys[DEAD] = 0, [set() for _ in capture.keys[DEAD]]
    clip(folder / "delivery", capture, crf=20)
    run(folder / "home", folder / "delivery")
    return folder


@pytest.fixture
def home(made, tmp_path):
    return shutil.copytree(made / "home", tmp_path / "home")


def label(home, *arguments, status=0):
    return gamerec("label", *arguments, "--home", home, status=status)


def stretches(home, out, *flags):
    gamerec("export", "--whole-stretches", "--size", "64x36", *flags, "--home", home, "--out", out, status=0)
    return clips_in(out)


def frames_of(clips):
    return set(values(clips, "frame"))


def test_an_export_lacks_exactly_what_is_excluded_and_a_frozen_release_keeps_its_labels(home, tmp_path):
    as_played = ("--input-timing", "as-played")
    before = frames_of(stretches(home, tmp_path / "before", *as_played)["plain"])
    label(home, "plain", "--from", 2, "--to", "0:03.5", "--exclude")
    label(home, "plain", "--accept")
    after = stretches(home, tmp_path / "after", *as_played, "--include-unverified")["plain"]
    assert before - frames_of(after) == set(range(60, 105))
    assert json.loads((tmp_path / "after/manifest.json").read_text())["barred_s"]["excluded"] == 1.5
    assert query(home, "from session_decisions") == [("plain", pytest.approx(1.5, abs=1e-3), 0)]

    gamerec("release", "freeze", "default", "--home", home, status=0)
    ((name,),) = query(home, "select label_id from labels where kind = 'exclude'")
    assert "frozen release default keeps" in label(home, "--delete", name).err
    assert query(home, "select kind from labels") == [("accept",)]
    assert before - frames_of(stretches(home, tmp_path / "frozen", *as_played)["plain"]) == set(range(60, 105))
    gamerec("release", "cut", "next", "--home", home, status=0)
    assert frames_of(stretches(home, tmp_path / "next", *as_played, "--release", "next")["plain"]) == before


def test_no_page_or_card_shows_what_is_excluded(home, tmp_path):
    def sampled(purpose):
        return set(Gate(Snapshot.live(Home.open(home))).images_for(purpose)("plain")["frame"].to_pylist())

    before, excluded = sampled(CARD), set(range(60, 240))
    label(home, "plain", "--from", 2, "--to", 8, "--exclude")
    assert before & excluded and sampled(CARD) == sampled(LOOKING) == before - excluded
    gamerec("inspect", "plain", "--at", 5, "--out", tmp_path / "page.html", "--home", home, status=0)
    assert "This stretch is excluded" in (tmp_path / "page.html").read_text("utf-8")


def test_what_is_accepted_is_used_and_totalled_apart(home, tmp_path):
    verdict = query(home, "select sync_status, proved_s from sessions order by session_id")
    label(home, "dies", "--from", 17, "--to", 21, "--accept", "--note", "the logger slept")
    assert query(home, "select sync_status, proved_s from sessions order by session_id") == verdict
    assert query(home, "from session_decisions") == [("dies", 0, pytest.approx(4, abs=1e-3))]

    clips = stretches(home, tmp_path / "out", "--input-timing", "as-played")["dies"]
    counts = dict(zip(values(clips, "frame"), values(clips, "mouse_dx"), strict=True))
    dead = {frame: count for frame, count in counts.items() if DEAD.start < frame < DEAD.stop}
    assert dead == dict.fromkeys(range(510, 630))  # No zero vouches for the hand.

    flags = ("--clip-seconds", 1, "--size", "64x36", "--input-timing", "as-played", "--out", tmp_path / "public")
    assert "without proof: 4.0 s" in gamerec("publish", *flags, "--home", home, status=0).out
    published = (tmp_path / "public/README.md").read_text("utf-8")
    assert "4.0 s is not proved" in published and "proved gameplay, beside 4.0 s that is not proved." in published
    gamerec("card", "--home", home, status=0)
    assert "A person accepted 4.0 s" in (home / "cards/default/README.md").read_text("utf-8")
    assert files_holding(tmp_path / "public", "slept") == files_holding(home / "cards", "slept") == []


def test_clips_and_selections_see_labels(home):
    label(home, "dies", "--to", 12, "--tag", "it's a <boss>")
    label(home, "dies", "--from", 1, "--to", 2, "--exclude")
    tagged = "'it''s a <boss>' in tags"
    assert query(home, f"select start_frame, barred_for from clips where {tagged}") == [(0, ["excluded"]), (300, [])]
    assert "excluded" in gamerec("select", "bosses", "--where", tagged, "--home", home, status=0).out
    assert query(home, "select clip_id from selection_clips") == [("dies@300",)]

    unproved = "session_id = 'dies' and start_frame between 460 and 700"
    gamerec("select", "slept", "--where", unproved, "--include", "short", "--home", home, status=2)
    label(home, "dies", "--from", 13, "--accept")
    gamerec("select", "slept", "--where", "is_accepted", "--home", home, status=0)
    picked = query(home, "select start_frame, end_frame from selection_clips where selection = 'slept'")
    assert any(start <= 600 < end for start, end in picked)


def test_every_kind_of_file_gives_the_same_label_once(home, tmp_path):
    row = {"session_id": "plain", "kind": "tag", "start_frame": 45, "end_frame": 75, "value": "Boß", "note": "a; b"}
    (tmp_path / "untidy.csv").write_bytes(UNTIDY.encode("utf-8-sig"))
    (tmp_path / "rows.jsonl").write_text(json.dumps({name.upper(): cell for name, cell in row.items()}))
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "rows.parquet")
    assert "Stored 1 label." in label(home, "--import", tmp_path / "untidy.csv").out
    (tmp_path / "own.csv").write_text(gamerec("sql", "from labels", "--format", "csv", "--home", home).out, "utf-8")
    for name in ("rows.jsonl", "rows.parquet", "own.csv"):
        assert "Stored 0 labels." in label(home, "--import", tmp_path / name).out
    assert query(home, SAID) == [("plain", 45, 75, "tag", "Boß", "a; b", "person")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("session_id,kind,from\nplain,accept,3\n", "has a column 'from'"),
        ("session_id,kind\nplain,exclude\nplain,drop\n", "row 2: kind"),
        ("session_id,kind\nplain,exclude\nabsent,exclude\n", "no session 'absent'"),
        ("session_id,kind,end_frame\nplain,exclude,301\n", "has 300 frames"),
        ("session_id,kind,start_frame\nplain,exclude,1.5\n", "row 1: start_frame"),
        ("session_id,kind\nplain,tag\n", "needs a text"),
        ("session_id,kind,source\nplain,accept,some-model\n", "only a person"),
        ("", "is empty"),
    ],
)
def test_a_wrong_file_stores_nothing(made, tmp_path, text, cause):
    assert cause in label(made / "home", "--import", settings(tmp_path / "labels.csv", text), status=2).err
    assert Home.open(made / "home").labels.all() == []


@pytest.mark.parametrize(
    "call",
    [
        ("--exclude",),
        ("plain", "--from", 1),
        ("plain", "--exclude", "--accept"),
        ("plain", "--exclude", "--from", 3, "--to", 2),
        ("plain", "--exclude", "--from", 11),
        ("plain", "--exclude", "--to", "nan"),
        ("--delete", "L0"),
    ],
)
def test_a_wrong_call_stores_nothing(made, call):
    label(made / "home", *call, status=2)
    assert Home.open(made / "home").labels.all() == []


def test_labels_outlast_a_move_go_stale_with_a_revision_and_go_with_a_takedown(tmp_path):
    sound(tmp_path / "delivery", "moved", 1, frames=150)
    sound(tmp_path / "delivery", "other", 3, frames=150)
    run(home := tmp_path / "home", tmp_path / "delivery")
    label(home, "moved", "--from", 3, "--exclude", "--note", "quokka")
    label(home, "moved", "--tag", "fine")
    delivery = (tmp_path / "delivery").rename(tmp_path / "elsewhere")
    run(home, delivery, "--config", settings(tmp_path / "short.toml", "[clips]\nmax_s = 3"))
    state = "select kind, end_frame, is_stale from labels order by kind"
    assert query(home, state) == [("exclude", 150, False), ("tag", 150, False)]

    shutil.rmtree(delivery / "moved")
    sound(delivery, "moved", 1, frames=FRAMES)
    run(home, delivery, "--supersede")
    assert query(home, state) == [("exclude", FRAMES, True), ("tag", FRAMES, True)]
    assert query(home, "select distinct tags from clips") == [([],)] and "tag (stale)" in label(home, "moved").out
    assert max(frames_of(stretches(home, tmp_path / "out")["moved"])) < 90

    gamerec("remove", "moved", "--home", home, status=0)
    assert files_holding(home, "quokka") == []
    assert "left out: moved" in run(home, delivery).err and verdicts(home).keys() == {"other"}
    for by_name in ([delivery / "moved"], [delivery, "--restore", "moved"]):
        run(home, *by_name)
        assert verdicts(home).keys() == {"moved", "other"} and query(home, state) == []
        gamerec("remove", "moved", "--home", home, status=0)


def test_labels_that_are_stored_at_once_are_all_kept(home):
    def tag(number):
        add_labels(Home.open(home), [Statement(session_id="plain", kind="tag", value=str(number))])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tag, range(12)))
    assert sorted(int(each.value) for each in Home.open(home).labels_of("plain")) == list(range(12))


@pytest.mark.parametrize("fps", [20, 30000 / 1001, 60, 144])
def test_a_frames_printed_time_names_that_frame(fps):
    clock = Clock(np.arange(10_001) / fps, fps)
    for start, end in np.sort(np.random.default_rng(0).choice(10_001, (50, 2), replace=False)).tolist():
        assert frames_between(clock, *(float(f"{clock.edges_s[each]:.3f}") for each in (start, end))) == (start, end)
