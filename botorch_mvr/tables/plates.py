"""Plates as a lab has them: wells by name, shared factors, controls, and a reader's grid."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..loop.layout import Layout
from ..numerics.picks import Rows
from ..runs.table import RunTable
from .encoding import Encoding

_SHAPES = {
    6: (2, 3),
    12: (3, 4),
    24: (4, 6),
    48: (6, 8),
    96: (8, 12),
    384: (16, 24),
    1536: (32, 48),
}
_ROW_NAMES = [*ascii_uppercase, *("A" + letter for letter in ascii_uppercase)]
_MOST_COLUMNS = 96


@dataclass(frozen=True)
class Plate:
    """What one plate can hold. A round fills as many as it needs.

    Example:
        >>> Plate(96, shared={"temperature": 2}, controls=[{"ligand": "none", "base": "K3PO4"}])

    Attributes:
        wells: 24, 96, 384 or another usual number, or a pair (rows, columns).
        shared: For some factors, the most values that each takes on one plate. Wells that share
            a value lie together, in whole columns.
        controls: Conditions that go on every plate, and may lie outside the space. They use no
            budget. One that leaves out a shared factor takes a value of its plate.
    """

    wells: int | tuple[int, int] = 96
    _: KW_ONLY
    shared: Mapping[Any, int] = field(default_factory=dict)
    controls: Sequence[Mapping[Any, Any]] = ()

    def __post_init__(self) -> None:
        """Refuse what no plate can hold."""
        rows, columns = self.shape
        for name, most in self.shared.items():
            checks.count(f"The number of values of {name} on a plate", most)
        if not all(isinstance(control, Mapping) for control in self.controls):
            raise TypeError("controls must be a list of dicts, from factors to their values.")
        if len(self.controls) >= rows * columns:
            raise ValueError(f"{len(self.controls)} controls leave no well for a run.")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        shape: Any = (
            self.wells if isinstance(self.wells, tuple | list) else _SHAPES.get(self.wells, ())
        )
        if len(shape) != 2:
            raise ValueError(
                f"wells is {self.wells!r}; give one of {list(_SHAPES)}, or (rows, columns)."
            )
        rows, columns = (checks.count("A side of the plate", side) for side in shape)
        if rows > len(_ROW_NAMES) or columns > _MOST_COLUMNS:
            raise ValueError(f"The limit is {len(_ROW_NAMES)} rows and {_MOST_COLUMNS} columns.")
        return rows, columns

    def layout(self, encoding: Encoding) -> tuple[Layout, Encoding]:
        """Return the plate in the loop's terms, and the encoding with the controls' levels."""
        for name in (*self.shared, *(name for control in self.controls for name in control)):
            if name not in encoding.columns:
                raise ValueError(
                    f"The plate names {name!r}, which is none of the factors {encoding.columns}."
                )
        points = []
        for number, control in enumerate(self.controls, 1):
            for name in (n for n in encoding.columns if n not in control and n not in self.shared):
                raise ValueError(f"Control {number} needs a value of {name}.")
            row = pd.DataFrame([dict(control)], dtype=object)
            encoding = encoding.knowing(row, partly=True)
            values = dict(zip(control, encoding.only(control).encode(row)[0].tolist(), strict=True))
            points.append([values.get(name) for name in encoding.columns])
        shared = [[encoding.columns.index(name), int(most)] for name, most in self.shared.items()]
        for (column, most), name in zip(shared, self.shared, strict=True):
            if len({point[column] for point in points} - {None}) >= most:
                raise ValueError(
                    f"The controls take up all {most} of a plate's values of {name}, so no other "
                    f"could be tried. Leave {name} out of them, and they follow the plate."
                )
        return Layout(*self.shape, shared, points), encoding


def well_names(wells: Rows, layout: Layout) -> list[str]:
    """Return names such as A1."""
    return [f"{_ROW_NAMES[w // layout.columns]}{w % layout.columns + 1}" for w in wells.tolist()]


def well_number(name: Any, layout: Layout) -> int:
    """Invert `well_names`, also for a01; -1 if there is no such well."""
    match = re.fullmatch(r"([A-Z]{1,2})\W?0*(\d{1,3})", str(name).strip().upper())
    if (
        not match
        or match[1] not in _ROW_NAMES[: layout.rows]
        or not 0 < int(match[2]) <= layout.columns
    ):
        return -1
    return _ROW_NAMES.index(match[1]) * layout.columns + int(match[2]) - 1


def places(runs: RunTable, layout: Layout | None) -> dict[str, Any]:
    """Return the columns that say where runs are; added runs are nowhere."""
    if layout is None:
        return {}
    placed = runs.plates > 0
    plates = runs.plates if placed.all() else pd.Series(runs.plates, dtype="Int64").where(placed)
    columns = {"plate": plates, "well": pd.Series(well_names(runs.wells, layout)).where(placed)}
    return columns | ({"control": runs.controls} if layout.controls else {})


def grid_labels(layout: Layout) -> tuple[list[str], list[str]]:
    """Return the names of the rows, and of the columns."""
    return _ROW_NAMES[: layout.rows], [str(number + 1) for number in range(layout.columns)]


def from_grid(grid: pd.DataFrame, layout: Layout, outcome: Any) -> pd.DataFrame | None:
    """Return the well and result of each cell, if a table has the shape and labels of the plate."""
    rows, columns = grid_labels(layout)
    if grid.shape[1] == layout.columns + 1:
        grid = grid.set_index(grid.columns[0])
    for labels, names in ((grid.index, rows), (grid.columns, columns)):
        given = [str(label).strip().upper().lstrip("0") for label in labels]
        if given != names and not labels.equals(pd.RangeIndex(len(names))):
            return None
    wells = well_names(np.arange(grid.size), layout)
    return pd.DataFrame({"well": wells, outcome: grid.to_numpy(object).ravel()})


def runs_in(runs: RunTable, plates: Rows, wells: Rows) -> Rows:
    """Return the id of the run in each of some wells, or -1 if it is empty."""
    kept = np.flatnonzero((runs.plates > 0) & ~runs.cancelled)
    known = pd.MultiIndex.from_arrays([runs.plates[kept], runs.wells[kept]])
    return np.append(kept, -1)[known.get_indexer(pd.MultiIndex.from_arrays([plates, wells]))]
