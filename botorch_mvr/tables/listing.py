"""The rows that a campaign's candidate numbers stand for: in a table, or in files."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..numerics.picks import Floats, Rows
from ..pools import DiskPool, Pool, as_source
from ..pools.disk import on_disk
from ..pools.sources import Source

Reopening: TypeAlias = "Pool | Callable[[DiskPool], Source] | None"
"""A saved campaign's pool; or a function, such as `RayPool`, to pass its files through."""


class InTable:
    """The rows of a DataFrame; none for factors.

    Attributes:
        table: What the campaign file holds of the rows, and ``settings`` what else it needs.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.settings = table, dict[str, Any]()

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.table)

    def rows(self, numbers: Rows) -> pd.DataFrame:
        """Return some rows."""
        return self.table.iloc[numbers]

    def named(self, labels: pd.DataFrame) -> Rows:
        """Return the first row that has each row of labels, or -1."""
        known, wanted = (
            pd.MultiIndex.from_frame(t[labels.columns].astype(str)) for t in (self.table, labels)
        )
        first = np.flatnonzero(~known.duplicated())
        return np.append(first, -1)[known[first].get_indexer(wanted)]

    def completed(self, runs: pd.DataFrame, column: Hashable, by: list[Hashable]) -> pd.DataFrame:
        """Return runs with a column that they lack, if the other columns settle it for all."""
        if column in runs or not by or not set(by) <= set(runs):
            return runs
        settled = InTable(self.table.drop_duplicates([*by, column]).drop_duplicates(by, keep=False))
        rows = settled.named(runs[by])
        result = runs.copy()
        if (rows >= 0).all():
            result[column] = settled.table[column].to_numpy()[rows]
        return result

    def copies(self, choices: Floats) -> Rows:
        """Return the rows that agree in every column with an earlier one."""
        blend = np.random.default_rng(0).random(choices.shape[1])
        digest = pd.Series(np.einsum("ij,j->i", choices, blend))
        alike = np.flatnonzero(digest.duplicated(keep=False))
        return np.asarray(alike[self.table.iloc[alike].duplicated().to_numpy()])


class OnDisk:
    """The rows of a `DiskPool`, which ``source`` is or spreads over workers. It is as `InTable`."""

    def __init__(self, source: Source) -> None:
        if not isinstance(source.stored, DiskPool):
            raise TypeError("A campaign's RayPool must be made from files.")
        self.source, self.pool = source, source.stored
        self.table = pd.DataFrame(columns=[*self.pool.labels, *self.pool.names])
        self.settings = {"pool": self.pool.reference}

    @classmethod
    def opened(cls, files: Pool, measured: list[Any], labels: list[Hashable]) -> "OnDisk":
        """Open a pool for a new campaign. Of bare files, all other columns are features."""
        if not on_disk(files):
            if labels:
                raise ValueError("Name the labels in the DiskPool itself.")
            return cls(as_source(files))
        return cls(DiskPool(files, labels=list(map(str, labels)), without=measured))  # type: ignore[arg-type]

    @classmethod
    def reopened(cls, reference: dict[str, Any], given: Reopening, folder: Path) -> "OnDisk":
        """Open a saved campaign's pool: as given, where it was, or else in ``folder``."""
        if isinstance(given, Source):
            listing = cls(given)
        elif callable(given):
            listing = cls(given(cls.reopened(reference, None, folder).pool))
        else:
            places = _places(reference, folder) if given is None else [DiskPool.files(given)]
            same = (p for p in places if DiskPool.fingerprint(p) == reference["fingerprint"])
            if (paths := next(same, None)) is None:
                raise ValueError(_CHANGED.format(places[0][0]))
            listing = cls(DiskPool.referred_to(reference, paths))
        if listing.pool.reference | {"paths": None} != reference | {"paths": None}:
            raise ValueError(_CHANGED.format(listing.pool.paths[0]))
        return listing

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.pool)

    def rows(self, numbers: Rows) -> pd.DataFrame:
        """Return some rows."""
        pool = self.pool
        table = pd.DataFrame(pool[numbers], columns=pool.names)
        if pool.table is not None and pool.labels:
            labels = pool.table.cells(numbers, pool.labels).to_pandas(ignore_metadata=True)
            table = pd.concat([labels, table], axis=1)
        return table.set_axis(numbers)

    def named(self, labels: pd.DataFrame) -> Rows:
        """Return the first row that has each row of labels, or -1."""
        assert self.pool.table is not None
        finest = labels[labels.nunique().idxmax()]
        rows = self.pool.table.alike(str(finest.name), finest.astype(str).tolist())
        cells = self.pool.table.cells(rows, list(labels.columns)).to_pandas(ignore_metadata=True)
        return np.append(rows, -1)[InTable(cells).named(labels)]


_CHANGED = "its pool {} has changed since the campaign began; put the original back"


def _places(reference: dict[str, Any], folder: Path) -> list[list[Path]]:
    """Return the files that may be the pool: in ``folder``, or where they were."""
    was = list(map(Path, reference["paths"]))
    beside = ([folder.joinpath(*path.parts[-depth:]) for path in was] for depth in (1, 2))
    places = [paths for paths in (*beside, was) if all(path.is_file() for path in paths)]
    if not places:
        raise ValueError(f"its pool {was[0]} is missing; put it back, or beside the campaign file")
    return places
