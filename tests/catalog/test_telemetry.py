"""The manual's questions about the optional telemetry, and its counts by title."""

import pyarrow as pa
import pytest

from gamerec_platform.catalog.building import build_catalog
from gamerec_platform.catalog.database import open_catalog
from gamerec_platform.model.settings import MotionSettings
from tests.catalog.scripted import Script
from tests.catalog.test_docs import OF_TELEMETRY, QUESTIONS

KINDS = ("inventory", "quest", "ability", "gameclock", "annotation")


def log(script, kind, session_id, frame, **fields):
    columns = {"session_id": [session_id] * len(frame), "frame": pa.array(frame, pa.int32()), **fields}
    script.parts[f"telemetry_{kind}"].append(pa.table(columns))


def catalog_of(script, folder):
    build_catalog(folder / "catalog.duckdb", script.sources(folder), MotionSettings())
    return open_catalog(folder / "catalog.duckdb")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    script = Script()
    script.add("releases", release=["A"])
    script.session("a", 60, {"is_proved": [True] * 15 + [False] * 45}, ["A"])
    script.session("b", 20, None, ["A"])
    script.session("bare", 10, None, ["A"], title="Tundra")
    log(script, "inventory", "a", [0, 5, 9], item_name=["axe", "arrow", "arrow"], count=[1, 20, 9])
    log(script, "inventory", "b", [0, 1], item_name=["arrow", "axe"], count=["3", "many"])
    log(script, "quest", "a", [30, 2], quest=["Exit", "Exit"], state=["done", "active"])
    log(script, "quest", "b", [2], quest=["Exit"], state=["active"])
    log(script, "ability", "a", [0, 1, 40], name=["Dash", "Armour", "Dash"], level=[1, 2, 3])
    log(script, "gameclock", "a", [0, 10, 20, 30, 40, 50], value=[1320.0, 1380.0, 1380.0, 1440.0, 0.0, 60.0])
    log(script, "annotation", "a", [0, 10, 50], end_frame=[20, 30, 99], label=["fight", "fight", "rest"])
    log(script, "annotation", "b", [0], end_frame=[5], label=["climb"])
    with catalog_of(script, tmp_path_factory.mktemp("telemetry")) as db:
        yield db


ANSWERS = {
    "Which items do players carry?": [("Quarry", "arrow", 2, 20), ("Quarry", "axe", 2, 1)],
    "How far do players get in each quest?": [("Quarry", "Exit", "active", 1), ("Quarry", "Exit", "done", 1)],
    "Which abilities do players have, and at what levels?": [
        ("Quarry", "Armour", 1, 2, 2),
        ("Quarry", "Dash", 1, 1, 3),
    ],
    "How fast does the game's clock run, and how long does it stand still?": [("a", 60, 1)],
    "How much proved play does each annotation cover?": [
        ("Quarry", "fight", 3, 1.5),
        ("Quarry", "rest", 1, 0),
        ("Quarry", "climb", 0.5, None),
    ],
}


@pytest.mark.parametrize("question", OF_TELEMETRY)
def test_each_question_has_its_answer_and_none_without_the_telemetry(db, simulated_db, question):
    assert db.execute(QUESTIONS[question]).fetchall() == ANSWERS[question]
    assert simulated_db.execute(QUESTIONS[question]).fetchall() == []


def test_records_are_counted_by_title(db):
    assert db.execute("select title, kind, sessions, records from title_telemetry").fetchall() == [
        ("Quarry", "ability", 1, 3),
        ("Quarry", "annotation", 2, 4),
        ("Quarry", "gameclock", 1, 6),
        ("Quarry", "inventory", 2, 5),
        ("Quarry", "quest", 2, 3),
    ]


def test_fields_of_other_names_are_kept_and_break_no_question(tmp_path):
    script = Script()
    script.session("a")
    for kind in (*KINDS, "weather"):
        log(script, kind, "a", [3], thing=["rain"])
    with catalog_of(script, tmp_path) as db:
        answers = [db.execute(QUESTIONS[question]).fetchall() for question in OF_TELEMETRY]
        assert answers[:3] == [
            [("Quarry", None, 1, None)],
            [("Quarry", None, None, 1)],
            [("Quarry", None, 1, None, None)],
        ]
        assert answers[3:] == [[], []]
        for kind in (*KINDS, "weather"):
            assert db.execute(f"select frame, thing from telemetry_{kind}").fetchall() == [(3, "rain")]
