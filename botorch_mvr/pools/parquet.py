"""Parquet files as a pool.

Selection comes back to scattered rows many times, and Parquet decodes only whole row groups. So
each stretch of groups is decoded once, when it is first needed, into a temporary memory map.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from . import sources
from .sources import Array, Rows, Source, Stack, gathered

_BATCH = 2**14


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except pa.ArrowException as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


@dataclass(frozen=True)
class Group:
    """A row group, which starts at row ``first`` of its file."""

    path: Path
    number: int
    first: int
    rows: int

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yield its rows in batches, with the number that each one's first has in the group."""
        with _opened(self.path) as file:
            start = 0
            for batch in file.iter_batches(_BATCH, [self.number], list(columns)):
                yield start, batch
                start += len(batch)


class ParquetFiles:
    """The rows of files with the same columns.

    Attributes:
        types: The type of each column, but for an unnamed index that pandas stored.
        index: The columns of a named one.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._groups = paths, list[Group]()
        self.types: dict[str, pa.DataType] = {}
        for path in paths:
            with _opened(path) as file:
                schema, about, first = file.schema_arrow, file.metadata, 0
            types = {f.name: f.type for f in schema if not f.name.startswith("__index_level_")}
            if self.types and types != self.types:
                raise ValueError(f"{path} has other columns or types than {paths[0]}.")
            self.types, stored = types, (schema.pandas_metadata or {}).get("index_columns", ())
            self.index = [name for name in types if name in stored]
            for number in range(about.num_row_groups):
                if rows := about.row_group(number).num_rows:
                    self._groups.append(Group(path, number, first, rows))
                    first += rows
        if not self._groups:
            raise ValueError(f"{paths[0]} is empty; a pool needs at least one row.")
        self.rows = sum(group.rows for group in self._groups)

    def wide(self, name: str) -> bool:
        """Tell whether a column holds lists or bytes."""
        return self._stored(name).num_fields > 0 or self._holds_bytes(name)

    def _stored(self, name: str) -> pa.DataType:
        """Return a column's type; for a tensor or a UUID, that of the lists or bytes beneath."""
        return getattr(self.types[name], "storage_type", self.types[name])

    def _holds_bytes(self, name: str) -> bool:
        return "binary" in str(self._stored(name))

    def refuse_doubtful(
        self, features: Sequence[str], naming: str, leaving: str, named: Sequence[str] = ()
    ) -> None:
        """Refuse features that nobody named if they may be IDs, or if folder names hold more.

        ``naming`` and ``leaving`` are the options that settle it.
        """
        for name in filter(
            self._holds_bytes, [f for f in features if f not in named and features[1:]]
        ):
            raise ValueError(
                f"Column {name!r} holds bytes, which may be features or an ID. Name it with "
                f"{naming} or with {leaving}."
            )
        parts = [{part for part in path.parent.parts if "=" in part} for path in self._paths]
        for part in sorted(set.union(*parts) - set.intersection(*parts)):
            if (key := part.partition("=")[0]) not in self.types:
                raise ValueError(
                    f"The files are partitioned by {key!r}, whose values are only in the names of "
                    f"their folders. Write them with that column, or name the features with "
                    f"{naming}."
                )

    def numeric(self, name: str) -> bool:
        """Tell whether a column holds numbers, lists of numbers, or bytes."""
        kind = getattr(self._stored(name), "value_type", self._stored(name))
        tests = ("integer", "floating", "boolean", "binary", "large_binary", "fixed_size_binary")
        return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)

    def source(self, columns: Sequence[str]) -> tuple[Source, dict[str, int]]:
        """Return these columns side by side, and how many numbers each one holds in a row."""
        for name in columns:
            if name not in self.types:
                raise ValueError(f"The pool has no column {name!r}; it has {list(self.types)}.")
            if not self.numeric(name):
                raise ValueError(
                    f"Column {name!r} holds {self.types[name]}, and a pool on disk has numeric "
                    "features only. Name the features with columns=, or this one in labels=."
                )
        head = next(self._groups[0].batches(columns))[1][:1]
        blocks = {name: _numbers(head, name, self._groups[0], 0) for name in columns}
        widths = {name: block.shape[1] for name, block in blocks.items()}
        dtype = np.result_type(*blocks.values())
        stretches: list[list[Group]] = []
        rows = sources.SLICE
        for group in self._groups:
            if rows >= sources.SLICE:
                stretches, rows = [*stretches, []], 0
            stretches[-1].append(group)
            rows += group.rows
        return Stack([Decoded(groups, widths, dtype) for groups in stretches]), widths

    def cells(self, rows: Rows, columns: Sequence[str]) -> pa.Table:
        """Return some rows of any columns."""
        wanted, order = np.unique(rows, return_inverse=True)
        found, first = [], 0
        for group in self._groups:
            mine = wanted[slice(*wanted.searchsorted([first, first + group.rows]))] - first
            for start, batch in group.batches(columns) if len(mine) else ():
                found.append(
                    batch.take(mine[(mine >= start) & (mine < start + len(batch))] - start)
                )
                if start + len(batch) > mine[-1]:
                    break
            first += group.rows
        empty = pa.schema({name: self.types[name] for name in columns}).empty_table()
        return (pa.Table.from_batches(found) if found else empty).take(order)

    def alike(self, column: str, texts: list[str]) -> Rows:
        """Return the rows in which a column reads as one of these texts."""
        found, first, wanted = [], 0, pa.array(texts, pa.string())
        for group in self._groups:
            for start, batch in group.batches([column]):
                matches = pc.is_in(batch[column].cast(pa.string()), wanted)
                found.append(first + start + np.flatnonzero(matches))
            first += group.rows
        return np.concatenate(found)


class Decoded(Source):
    """Adjacent row groups."""

    def __init__(self, groups: list[Group], widths: dict[str, int], dtype: np.dtype[Any]) -> None:
        self._groups, self._widths, self.dtype = groups, widths, dtype
        self.shape = sum(group.rows for group in groups), sum(widths.values())

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel without what was decoded."""
        return Decoded, (self._groups, self._widths, self.dtype)

    @cached_property
    def _array(self) -> Array:
        with tempfile.TemporaryFile() as file:
            for group in self._groups:
                for start, batch in group.batches(list(self._widths)):
                    blocks = [_numbers(batch, n, group, start, w) for n, w in self._widths.items()]
                    file.write(np.hstack(blocks, dtype=self.dtype).tobytes())
            file.flush()
            return np.asarray(np.memmap(file, self.dtype, "r", shape=self.shape))

    def read(self, rows: Rows) -> Array:
        """Return these rows."""
        return gathered(self._array, rows)


def _numbers(batch: pa.RecordBatch, name: str, group: Group, start: int, width: int = 0) -> Array:
    """Return a column as a matrix, which must be ``width`` wide if that is known."""

    def refuse(bad: Array, why: str) -> None:
        if bad.any():
            row = group.first + start + bad.argmax() * len(batch) // len(bad)
            raise ValueError(f"{group.path}, row {row}: {name} {why}.")

    column = getattr(batch[name], "storage", batch[name])
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    refuse(column.is_null().to_numpy(zero_copy_only=False), "is empty")
    if not pa.types.is_primitive(column.type):
        listed = hasattr(column.type, "value_type")
        sizes = (pc.list_value_length if listed else pc.binary_length)(column).to_numpy()
        refuse(sizes != (width or max(sizes[0], 1)), "is empty, or not as long as in the first row")
        if not listed:
            return np.frombuffer(b"".join(column.to_pylist()), np.uint8).reshape(len(batch), -1)
        column = column.flatten()
        refuse(column.is_null().to_numpy(zero_copy_only=False), "has an empty entry")
    return np.asarray(column.to_numpy(zero_copy_only=False)).reshape(len(batch), -1)
