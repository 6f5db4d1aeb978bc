from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from gamerec_platform.model.errors import UsageError
from gamerec_platform.outputs.anonymize import Anonymizer


def load(key_file, *titles, aliases=None):
    """Each title is a name, or a pair of the name and what its recording declares."""
    with duckdb.connect() as db:
        db.execute("create table sessions (title text, declared_title text, session_id text, source text)")
        for index, title in enumerate(titles, 1):
            names = (title, None) if isinstance(title, str) else title
            row = [*names, f"take-{index}", f"/mnt/acme drop/secret/take-{index}"]
            db.execute("insert into sessions values (?, ?, ?, ?)", row)
        db.execute("alter table sessions add supplier_session_id text default 'sitting-7'")
        return Anonymizer.load(key_file, db, aliases)


@pytest.fixture
def key(tmp_path):
    return tmp_path / "home" / "key.json"


def test_labels_stay_when_titles_come_and_go(key):
    first = load(key, "Quarry", "Tundra")
    assert {first.title("Quarry"), first.title("Tundra")} == {"Game 1", "Game 2"}
    later = load(key, "Atoll", "Tundra")
    assert (later.title("Atoll"), later.title("Tundra")) == ("Game 3", first.title("Tundra"))
    assert later.scrub("quarry") == first.title("Quarry")


def test_a_label_survives_renaming_and_renaming_back(key):
    before = load(key, "quarry_dev", "Tundra").title("quarry_dev")
    assert load(key, ("Quarry", "quarry_dev"), "Tundra").title("Quarry") == before
    assert load(key, "quarry_dev", "Tundra").title("quarry_dev") == before


def test_titles_that_were_merged_and_split_again_get_different_labels(key):
    load(key, "Quarry", ("Quarry", "Tundra"))
    split = load(key, "Quarry", "Tundra")
    assert (split.title("Quarry"), split.title("Tundra")) == ("Game 1", "Game 2")


def test_labels_do_not_follow_the_alphabet(key):
    titles = [f"Title {letter}" for letter in "ABCDEFGHIJKLMNOP"]
    anonymizer = load(key, *titles)
    assert [anonymizer.title(title) for title in titles] != [f"Game {number}" for number in range(1, 17)]


def test_session_labels_are_stable_and_depend_on_the_key(key, tmp_path):
    label = load(key, "Quarry").session("take-1")
    assert load(key, "Tundra").session("take-1") == label
    assert load(key, "Quarry").session("take-2") != label
    assert load(tmp_path / "other.json", "Quarry").session("take-1") != label


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        ("No Man's Sky", "no-mans-sky, NO_MANS_SKY_2 and NoMansSky", "Game 1, Game 1_2 and Game 1"),
        ("No Man's Sky", "no%20man%27s%20sky", "Game 1"),
        ("Pokémon™ Quarry", "pokemon-quarry or Poke\u0301mon Quarry", "Game 1 or Game 1"),
        ("Saga -- [ Part ] -- Two", "Saga -- [ Part ] -- Two", "Game 1"),
        ("Ark", "a dark ARK, ark2 and myArkRun", "a dark Game 1, Game 12 and myGame 1Run"),
        ("原神", "这是原神的录像", "这是Game 1的录像"),
        ("C++ (beta)", "c++ (beta", "Game 1"),
        ("Quarry", "/mnt/acme drop/secret/other/video.mp4: cut short", "[path]: cut short"),
        ("Quarry", "see https://example.org/mnt, ½ of it", "see https://example.org/mnt, ½ of it"),
    ],
)
def test_scrub(key, title, text, expected):
    assert load(key, title).scrub(text) == expected


def test_scrub_knows_aliases_declared_titles_and_both_kinds_of_session_id(key):
    anonymizer = load(key, ("Quarry", "QRY build"), aliases={"Quarry": ["Project Stone"]})
    assert anonymizer.scrub("qry_build, project-stone") == "Game 1, Game 1"
    labels = [anonymizer.session(name) for name in ("take-1", "sitting-7")]
    assert anonymizer.scrub("TAKE_1 of sitting-7, not take-12") == "{} of {}, not take-12".format(*labels)


def test_the_longer_title_wins(key):
    anonymizer = load(key, "Quarry", "Quarry II")
    assert anonymizer.scrub("quarry ii") == anonymizer.title("Quarry II")


def test_loads_at_the_same_time_never_give_one_label_twice(key):
    titles = [f"Title {index}" for index in range(6)]
    with ThreadPoolExecutor(6) as pool:
        labels = list(pool.map(lambda title: load(key, title).title(title), titles))
    assert sorted(labels) == [f"Game {number}" for number in range(1, 7)]
    assert key.stat().st_mode & 0o077 == 0


def test_a_damaged_key_is_reported_and_kept(key):
    key.parent.mkdir()
    key.write_text("{")
    with pytest.raises(UsageError, match="not an anonymizing key"):
        load(key, "Quarry")
    assert key.read_text() == "{"
