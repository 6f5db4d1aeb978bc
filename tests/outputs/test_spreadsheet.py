import pyarrow as pa
import pytest

from gamerec_platform.outputs.spreadsheet import safe_cell, safe_table


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\n=1", "\tx", "\rx"])
def test_what_begins_like_a_formula_is_marked_as_text(text):
    assert safe_cell(text) == safe_table(pa.table({"a": [text]}))["a"][0].as_py() == f"'{text}"


@pytest.mark.parametrize("value", ["Half-Life", "a\n=1", " spaced", "", -1, None])
def test_all_else_is_left_alone(value):
    assert safe_cell(value) == safe_table(pa.table({"a": [value]}))["a"][0].as_py() == value
