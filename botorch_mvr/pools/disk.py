"""A pool that stays in its files."""

from __future__ import annotations

import hashlib
import mmap
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import checks
from .sources import Array, InMemory, Rows, Source, gathered

if TYPE_CHECKING:
    from torch import Tensor

    from .parquet import ParquetFiles

Name: TypeAlias = str | PathLike[str]
Pool: TypeAlias = "Tensor | Array | Source | Name"


class DiskPool(Source):
    """Candidates that are read from disk in chunks, in their stored type.

    `select_batch`, `SBPE` and `Campaign` also take a path or a memory map directly.

    Args:
        files: A ``.npy`` file, a ``numpy.memmap``, a Parquet file, a list of Parquet files, or a
            folder, whose files are taken in the order of their names.
        columns: The Parquet columns that are features; by default all but the ``labels`` and
            pandas' index. A column may hold numbers, or lists or bytes of one length. Bytes
            beside other features must be named, as they may be IDs.
        labels: Parquet columns, such as IDs, that `Campaign` shows on plates.
        without: Parquet columns to pass over, if there are such.
        bits: Each stored byte is eight features, as ``numpy.packbits`` makes them.

    Attributes:
        names: A name for each feature; ``widths`` has their number in each stored column.
    """

    def __init__(
        self,
        files: Name | Sequence[Name] | np.memmap[Any, Any],
        *,
        columns: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        without: Sequence[str] = (),
        bits: bool = False,
    ) -> None:
        self.labels, self.bits, self.columns = list(labels), bits, columns
        self.table: ParquetFiles | None = None
        self._stored: Source
        self._fingerprint = ""
        self.paths = self.files(files)
        self._opened = self._stamps()
        if isinstance(files, np.memmap) or self.paths[0].suffix == ".npy":
            if len(self.paths) > 1 or columns is not None or labels:
                raise ValueError("Several files, columns and labels are for Parquet, not NumPy.")
            self._stored = Mapped.of(files if isinstance(files, np.memmap) else self.paths[0])
            widths = {"x": self._stored.shape[1]}
        else:
            from .parquet import ParquetFiles  # PyArrow is slow to import.

            self.table = ParquetFiles(self.paths)
            if unknown := set(labels) - set(self.table.types):
                raise ValueError(f"labels names {unknown.pop()!r}, which is no column of the pool.")
            others = [
                name
                for name in self.table.types
                if name not in [*labels, *without, *self.table.index]
            ]
            self.columns = others if columns is None else list(columns)
            if columns is None:
                self.table.refuse_doubtful(others, "columns=", "labels=")
            if not self.columns:
                raise ValueError(f"{self.paths[0]} has no column of features.")
            self._stored, widths = self.table.source(self.columns)
        if bits and self._stored.dtype != np.uint8:
            raise ValueError(f"Packed bits are stored as uint8, not as {self._stored.dtype}.")
        if bits:
            self._stored, widths = Bits(self._stored), {k: 8 * n for k, n in widths.items()}
        self.shape, self.dtype = self._stored.shape, self._stored.dtype
        self.widths = widths
        self.names = [k if n == 1 else f"{k}{i}" for k, n in widths.items() for i in range(n)]

    def read(self, rows: Rows) -> Array:
        """Return these rows, unless the files have changed: old maps of them could even crash."""
        if self._stamps() != self._opened:
            if not self._fingerprint or self.fingerprint(self.paths) != self._fingerprint:
                raise ValueError(f"The pool {self.paths[0]} has changed since it was opened.")
            self._opened = self._stamps()
        return self._stored.read(rows)

    def _stamps(self) -> list[tuple[int, int]]:
        return [(about.st_size, about.st_mtime_ns) for about in map(Path.stat, self.paths)]

    def part(self, span: slice) -> Source:
        """Return adjacent rows."""
        return self._stored.part(span)

    @cached_property
    def reference(self) -> dict[str, Any]:
        """The files, how they are read, and their SHA-256 when this was first asked for."""
        self[:0]  # Refuses files that have changed.
        self._fingerprint = self._fingerprint or self.fingerprint(self.paths)
        return {
            "paths": list(map(str, self.paths)),
            "layout": getattr(getattr(self._stored, "packed", self._stored), "layout", None),
            "columns": self.columns,
            "labels": self.labels,
            "bits": self.bits,
            "fingerprint": self._fingerprint,
        }

    @classmethod
    def referred_to(cls, reference: dict[str, Any], paths: Sequence[Name]) -> DiskPool:
        """Open the files of a `reference`, once they are known to have its fingerprint."""
        layout = reference["layout"]
        files = _mapped(paths[0], layout) if layout else paths
        pool = cls(files, **{name: reference[name] for name in ("columns", "labels", "bits")})
        pool._fingerprint = reference["fingerprint"]
        return pool

    @staticmethod
    def files(files: Any) -> list[Path]:
        """Return the files that a memory map, a path, a folder or a list stands for."""
        if not on_disk(files):
            raise TypeError(
                "A DiskPool takes paths or a whole memory map, not an array or a part of a map."
            )
        names: Any = files.filename if isinstance(files, np.memmap) else files
        paths = [Path(name).absolute() for name in ([names] if _is_name(names) else names)]
        found = [
            file
            for path in paths
            for file in (sorted(path.glob("[!._]*.parquet")) if path.is_dir() else [path])
        ]
        for below in (file for path in paths for file in path.glob("[!._]*/**/[!._]*.parquet")):
            raise ValueError(
                f"{below} is in a subfolder, as in a partitioned data set. Write the pool without "
                "partitions, or give a list of its files."
            )
        if not found:
            raise ValueError(f"There is no Parquet file in {paths[0]}.")
        for path in found:
            if not path.is_file():
                raise FileNotFoundError(f"There is no pool file {path}.")
        return found

    @staticmethod
    def fingerprint(paths: Sequence[Path]) -> str:
        """Return a SHA-256 of all that the files hold."""
        digest = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


class Mapped(Source):
    """A file that is mapped into memory by whichever process reads it."""

    def __init__(self, path: str, layout: dict[str, Any]) -> None:
        self._path, self.layout = path, layout
        self._array = np.asarray(_mapped(path, layout))
        self.shape, self.dtype = tuple(layout["shape"]), self._array.dtype.newbyteorder("=")

    @classmethod
    def of(cls, file: Path | np.memmap[Any, Any]) -> Mapped:
        """Return the source of a ``.npy`` file, or of the file behind a memory map."""
        try:
            array = file if isinstance(file, np.memmap) else np.lib.format.open_memmap(file, "r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"{file} cannot be read as a NumPy array: {error}") from None
        path = str(Path(str(array.filename)).absolute())
        if array.dtype.kind not in "fiub":
            raise ValueError(f"{path} holds {array.dtype}, not numbers.")
        checks.shape(path, array)
        order = "C" if array.flags.c_contiguous else "F"
        layout = {"dtype": array.dtype.str, "offset": array.offset, "order": order}
        return cls(path, layout | {"shape": list(array.shape)})

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel as a path."""
        return Mapped, (self._path, self.layout)

    def read(self, rows: Rows) -> Array:
        """Return these rows."""
        return gathered(self._array, rows)


class Bits(Source):
    """Bytes as their bits, the highest first."""

    def __init__(self, packed: Source) -> None:
        self.packed = packed
        self.shape, self.dtype = (len(packed), 8 * packed.shape[1]), packed.dtype

    def read(self, rows: Rows) -> Array:
        """Return these rows."""
        return np.unpackbits(self.packed.read(rows), axis=1)

    def part(self, span: slice) -> Source:
        """Return adjacent rows."""
        return Bits(self.packed.part(span))


def _mapped(path: Name, layout: dict[str, Any]) -> np.memmap[Any, Any]:
    layout = {**layout, "shape": tuple(layout["shape"])}  # NumPy 1 takes no list.
    return np.memmap(path, mode="r", **layout)


def _is_name(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def _is_whole_file(array: Any) -> bool:
    """Tell a memory map from a part of one, which keeps the attributes of the whole."""
    mapped = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    return mapped and array.mode != "c" and array.filename is not None


def on_disk(choices: Any) -> bool:
    """Tell whether `DiskPool` can open this."""
    several = isinstance(choices, list | tuple) and bool(choices) and _is_name(choices[0])
    return several or _is_name(choices) or _is_whole_file(choices)


def as_source(choices: Pool) -> Source:
    """Return any pool as a source. Only one in memory is checked for NaN at once."""
    if isinstance(choices, Source):
        return choices
    if on_disk(choices):
        return DiskPool(choices)  # type: ignore[arg-type]
    return InMemory(checks.matrix("choices", choices))
