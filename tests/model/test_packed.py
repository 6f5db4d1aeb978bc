import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from gamerec_platform.model.packed import PART_ROWS, PackedTable
from gamerec_platform.store.location import LocalLocation
from gamerec_platform.store.outputs import Output, Result

ROWS = 2 * PART_ROWS + 1234


@pytest.fixture(scope="module")
def table():
    """Its `count` repeats in the first part and not in the others, so the parts are packed in different ways."""
    random = np.random.default_rng(0)
    counts = np.where(np.arange(ROWS) < PART_ROWS, random.choice([0.0, -0.0, 3.0], ROWS), random.normal(size=ROWS))
    return pa.table(
        {
            "line": np.arange(ROWS) ** 2,
            "frame": np.arange(ROWS) // 16,
            "type": pa.array(["mouse_move", "key_down", None]).take(random.choice(3, ROWS, p=[0.98, 0.01, 0.01])),
            "count": pa.array(counts, mask=random.random(ROWS) < 0.01),
        }
    )


def test_values_come_out_as_they_went_in(table):
    packed = PackedTable.of(table)
    assert packed.unpacked().equals(table)
    assert np.array_equal(np.signbit(packed.numbers("count")), np.signbit(table["count"].to_numpy()))
    assert packed.numbers("line").dtype == np.int64
    assert packed.null_count("type") == table["type"].null_count


def test_rows_are_chosen_sorted_and_replaced_as_arrow_does_it(table):
    packed, places = PackedTable.of(table), np.random.default_rng(1).permutation(ROWS)
    assert packed.take(places).unpacked().equals(table.take(places))
    assert packed.filter(places < 99).unpacked().equals(table.filter(places < 99))
    by_frame_and_count = table.sort_by([("frame", "ascending"), ("count", "ascending")])
    assert packed.sorted_by("frame", "count").unpacked().equals(by_frame_and_count)
    edges, order = np.array([0, PART_ROWS - 1, PART_ROWS, ROWS - 1]), np.arange(ROWS)
    order[edges] = 7, 8, 9, 10
    assert packed.with_rows(edges, table[7:11]).unpacked().equals(table.take(order))


def test_a_value_that_was_filtered_out_is_not_among_the_distinct_ones(table):
    packed = PackedTable.of(table)
    moves = packed.filter(packed.is_in("type", ["mouse_move"]))
    assert moves.distinct("type").to_pylist() == ["mouse_move"]
    assert len(moves) == pc.sum(pc.equal(table["type"], "mouse_move")).as_py()


def test_a_table_without_rows_keeps_its_columns(table):
    nothing = PackedTable.of(table).filter(np.zeros(ROWS, bool)).sorted_by("frame").map(lambda part: part)
    assert nothing.unpacked().equals(table[:0])


def test_repeating_values_take_a_fraction_of_their_memory(table):
    repeating, before = table.select(["frame", "type"]), pa.total_allocated_bytes()
    packed = PackedTable.of(repeating)
    assert pa.total_allocated_bytes() - before < repeating.nbytes / 4
    assert len(packed) == ROWS


@pytest.mark.parametrize("rows", [0, ROWS])
def test_it_is_stored_as_a_plain_table(table, tmp_path, rows):
    output = Output(LocalLocation(tmp_path), "events")
    output.write(Result({"events": PackedTable.of(table[:rows])}))
    assert output.table("events").equals(table[:rows])
    assert output.packed("events", ["type"]).unpacked().equals(table[:rows].select(["type"]))
