"""A table of millions of rows in little memory. Two hours of a 1,000 Hz mouse are 7.2 million events."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gamerec_platform.model.memory import make_room

PART_ROWS = 1 << 17
SAMPLE_ROWS = 1024  # The first rows of a part show whether a column's values repeat.
MIN_REPEATS = 4  # With fewer rows for each distinct value, a dictionary saves too little.

Elementwise = Callable[[pa.Array], pa.Array]  # Each result depends on its own value alone.


def in_slices(rows: int) -> list[slice]:
    """Cut so many rows into parts. Of none there is one empty part."""
    return [slice(start, min(start + PART_ROWS, rows)) for start in range(0, max(rows, 1), PART_ROWS)]


@dataclass(frozen=True)
class PackedTable:
    """The rows are held in parts, with each column of a part in its narrowest form. Values come out as they went in.

    Arrow's own dictionary columns would not do: few functions take them, and all chunks must share one index type.
    """

    schema: pa.Schema
    _parts: tuple[pa.RecordBatch, ...]  # There is always one, so that `map` learns its schema.

    @classmethod
    def of(cls, *tables: "pa.Table | PackedTable") -> Self:
        return cls.joined(tables)

    @classmethod
    def joined(cls, tables: Iterable["pa.Table | PackedTable"]) -> Self:
        """Pack one table after another. There must be at least one, and all have the same columns."""
        parts: list[pa.RecordBatch] = []
        for table in tables:
            schema = table.schema
            if isinstance(table, PackedTable):
                parts += table._parts
                continue
            for span in in_slices(len(table)):
                columns = [_packed(column) for column in table[span].columns]
                parts.append(pa.RecordBatch.from_arrays(columns, schema.names))
        return cls(schema, tuple(filter(len, parts)) or (parts[0],))

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        """Unpack a whole column. `numbers`, `flags` and `distinct` take less memory."""
        return pa.chunked_array(self._chunks(name))

    @property
    def column_names(self) -> list[str]:
        return self.schema.names

    def parts(self) -> Iterator[pa.Table]:
        return map(self._unpacked, self._parts)

    def split(self) -> list[Self]:
        """Return each part as a table of its own, still packed."""
        return [type(self)(self.schema, (part,)) for part in self._parts]

    def unpacked(self) -> pa.Table:
        return pa.concat_tables(self.parts())

    def spans(self) -> list[slice]:
        """Return the rows of each part."""
        ends = np.cumsum([len(part) for part in self._parts]).tolist()
        return list(map(slice, [0, *ends], ends))

    def numbers(self, name: str) -> np.ndarray:
        """Return a column as NumPy has it: a null is NaN, and makes floats of whole numbers."""
        make_room(8 * len(self))
        kind = self.schema.field(name).type
        is_whole = pa.types.is_integer(kind) and not self.null_count(name)
        return self._gathered(self._chunks(name), kind.to_pandas_dtype() if is_whole else float)

    def flags(self, name: str, test: Elementwise) -> np.ndarray:
        """Flag the rows whose value passes the test. A null result is false."""
        return self._gathered(self._chunks(name, lambda values: test(values).fill_null(False)), bool)

    def is_in(self, name: str, values: Iterable[Any]) -> np.ndarray:
        wanted = pa.array(values, self.schema.field(name).type)
        return self.flags(name, lambda own: pc.is_in(own, wanted))

    def null_count(self, name: str) -> int:
        return int(np.count_nonzero(self.flags(name, pc.is_null)))

    def distinct(self, name: str) -> pa.Array:
        """Return the values in the order in which they first come, without null."""
        found = []
        for column in (part[name] for part in self._parts):
            is_coded = pa.types.is_dictionary(column.type)
            found.append(column.dictionary.take(pc.unique(column.indices)) if is_coded else column)
        return pc.unique(pa.chunked_array([each.cast(self.schema.field(name).type) for each in found])).drop_null()

    def codes(self, name: str) -> np.ndarray:
        """Return each row's place among the `distinct` values, or −1."""
        distinct = self.distinct(name)
        places = self._chunks(name, lambda values: pc.index_in(values, distinct).fill_null(-1))
        return self._gathered(places, np.min_scalar_type(-1 - len(distinct)))

    def select(self, names: Sequence[str]) -> Self:
        return type(self)(pa.schema(map(self.schema.field, names)), tuple(part.select(names) for part in self._parts))

    def without(self, *names: str) -> Self:
        return self.select([name for name in self.column_names if name not in names])

    def with_column(self, name: str, values: np.ndarray | pa.Array | pa.ChunkedArray) -> Self:
        """Add a column, or replace the one of that name."""
        column = pa.array(values) if isinstance(values, np.ndarray) else values
        return self._with(pa.field(name, column.type), [_packed(column[span]) for span in self.spans()])

    def with_derived(self, name: str, source: str, derive: Elementwise) -> Self:
        """The same for a column that follows from another's values."""
        columns = []
        for column in (part[source] for part in self._parts):
            if pa.types.is_dictionary(column.type):
                values = derive(column.dictionary)
                columns.append(pa.DictionaryArray.from_arrays(column.indices, values))
            else:
                values = derive(column.cast(self.schema.field(source).type))
                columns.append(_packed(values))
        return self._with(pa.field(name, values.type), columns)

    def map(self, change: Callable[..., pa.Table], *beside: np.ndarray) -> Self:
        """Return what `change` makes of each part. It also gets the part's own rows of each array in `beside`."""
        make_room(8 * len(self))
        pairs = zip(self.parts(), self.spans(), strict=True)
        return self.joined(change(part, *(array[span] for array in beside)) for part, span in pairs)

    def filter(self, is_kept: np.ndarray) -> Self:
        pairs = zip(self._parts, (is_kept[span] for span in self.spans()), strict=True)
        parts = tuple(part if own.all() else part.filter(own) for part, own in pairs)
        return self.joined([type(self)(self.schema, parts)])

    def rows(self, places: np.ndarray) -> pa.Table:
        """Unpack these rows, in this order."""
        starts = np.array([span.start for span in self.spans()])
        owners = np.searchsorted(starts, places, side="right") - 1
        order = np.argsort(owners, kind="stable")
        groups = np.split(places[order], np.searchsorted(owners[order], np.arange(1, len(starts))))
        taken = [
            self._unpacked(part.take(own - start))
            for part, own, start in zip(self._parts, groups, starts, strict=True)
            if len(own)
        ]
        table = pa.concat_tables(taken) if taken else self.schema.empty_table()
        return table if (owners[1:] >= owners[:-1]).all() else table.take(np.argsort(order))

    def take(self, places: np.ndarray) -> Self:
        make_room(8 * len(places))
        return self.joined(self.rows(places[span]) for span in in_slices(len(places)))

    def with_rows(self, places: np.ndarray, rows: pa.Table) -> Self:
        """Replace the rows at these places, which rise."""

        def replaced(part: PackedTable, span: slice) -> pa.Table | PackedTable:
            first, end = np.searchsorted(places, [span.start, span.stop])
            if first == end:
                return part
            order = np.arange(len(part))
            order[places[first:end] - span.start] = np.arange(end - first) + len(part)
            return pa.concat_tables([part.unpacked(), rows[first:end]]).take(order)

        return self.joined(map(replaced, self.split(), self.spans()))

    def sorted_by(self, *names: str) -> Self:
        """Sort by these columns of numbers, with nulls last. Rows that tie keep their order."""
        keys, is_in_order = [self.numbers(name) for name in reversed(names)], np.ones(max(len(self) - 1, 0), bool)
        for key in keys:
            is_in_order = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & is_in_order)
        if is_in_order.all():
            return self
        order = np.lexsort(keys)
        del keys, key  # They are larger than the sorted copy.
        return self.take(order)

    def _chunks(self, name: str, change: Elementwise = lambda values: values) -> Iterator[pa.Array]:
        return (_unpacked(part[name], self.schema.field(name).type, change) for part in self._parts)

    def _gathered(self, chunks: Iterable[pa.Array], dtype: Any) -> np.ndarray:
        values = np.empty(len(self), dtype)
        for span, chunk in zip(self.spans(), chunks, strict=True):
            values[span] = chunk.to_numpy(zero_copy_only=False)
        return values

    def _unpacked(self, part: pa.RecordBatch) -> pa.Table:
        return pa.Table.from_arrays(list(map(_unpacked, part.columns, self.schema.types)), schema=self.schema)

    def _with(self, field: pa.Field, columns: Sequence[pa.Array]) -> Self:
        fields = {each.name: each for each in (*self.schema, field)}
        parts = (
            pa.record_batch({name: column if name == field.name else part[name] for name in fields})
            for part, column in zip(self._parts, columns, strict=True)
        )
        return type(self)(pa.schema(fields.values()), tuple(parts))


def _packed(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    # It is copied, since a view would keep all columns of a DuckDB result alive.
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else pa.concat_arrays([column])
    is_whole = pa.types.is_int64(column.type) or pa.types.is_int32(column.type)
    if not len(column) or not (is_whole or pa.types.is_float64(column.type) or pa.types.is_string(column.type)):
        return column
    if len(pc.unique(sample := column[:SAMPLE_ROWS])) * MIN_REPEATS <= len(sample):
        coded = pc.dictionary_encode(column, null_encoding="encode")
        return pa.DictionaryArray.from_arrays(_narrowed(coded.indices), coded.dictionary, safe=False)
    return _narrowed(column) if is_whole else column


def _narrowed(whole: pa.Array) -> pa.Array:
    reach = max(abs(end or 0) for end in pc.min_max(whole).as_py().values())
    return whole.cast(next((f"int{bits}" for bits in (8, 16, 32) if reach < 1 << (bits - 1)), whole.type), safe=False)


def _unpacked(column: pa.Array, kind: pa.DataType, change: Elementwise = lambda values: values) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return change(column.dictionary).take(column.indices)
    return change(column.cast(kind))
