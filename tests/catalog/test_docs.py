import re
from pathlib import Path

import pytest

from gamerec_platform.catalog.comments import column_comments
from gamerec_platform.catalog.models import load_models
from gamerec_platform.catalog.reference import write_reference

DOCS = Path(__file__).parents[2] / "docs"
QUESTIONS = dict(re.findall(r"^## (.*?)\n.*?```sql\n(.*?)```", (DOCS / "analyst.md").read_text("utf-8"), re.M | re.S))
OF_TELEMETRY = [name for name, sql in QUESTIONS.items() if "from telemetry_" in sql]  # test_telemetry.py has these.


def test_the_reference_is_current(simulated_db):
    # The simulated game events carry one field of their own, which a reference cannot know.
    written = re.sub(r".*A field of the source's own records.*\n", "", write_reference(simulated_db))
    assert written == (DOCS / "catalog.md").read_text("utf-8"), "python -m gamerec_platform.catalog > docs/catalog.md"


def test_the_lineage_documents_the_columns_that_the_catalog_has(simulated_db):
    for model in load_models():
        assert model.description, model.name
        if model.layer == "marts" and not model.open_ended:
            assert list(model.columns) == simulated_db.sql(f"from {model.name}").columns


def test_comments_above_and_beside_a_column_are_its_documentation():
    sql = "with a as (\n    select 1\n)\nselect\n    x,\n    -- First,\n    f(y,\n      z) as w -- second.\nfrom a"
    assert column_comments(sql) == {"x": "", "w": "First, second."}


def test_text_and_layout_do_not_mislead_the_reading_of_columns():
    sql = """select 'é -- (,' as a, [1, 2] as b, -- Two.
        x is distinct from y as c, -- Differs.
        (select 1 from t) as d, * exclude (e) from t"""
    assert column_comments(sql) == {"a": "", "b": "Two.", "c": "Differs.", "d": ""}


def test_there_are_fifteen_questions():
    assert (len(QUESTIONS), len(OF_TELEMETRY)) == (15, 5)


@pytest.mark.parametrize("question", [name for name in QUESTIONS if name not in OF_TELEMETRY])
def test_each_question_has_an_answer(simulated_db, question):
    assert simulated_db.execute(QUESTIONS[question]).fetchall()
