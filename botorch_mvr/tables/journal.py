"""What a campaign keeps beside its loop: in the user's terms, and as JSON can hold it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from ..numerics.picks import Rows
from ..runs.table import RunTable


@dataclass
class Journal:
    """Each part is saved only if it has entries.

    Attributes:
        described: As `Described.kinds`.
        notes: A run id, a column and a cell, for each cell of the user's own columns.
        changes: For each change: the ``round``, the ``runs`` so far and ``what`` it was; and if it
            changed the candidates or settings, their fingerprint ``before``.
        declared: The factors and constraints of a space that has since been listed in a table.
        outside: The numbers of that table's rows which only inform the model.
    """

    described: list[Any] = field(default_factory=list)
    notes: list[list[Any]] = field(default_factory=list)
    changes: list[dict[str, Any]] = field(default_factory=list)
    declared: dict[str, Any] = field(default_factory=dict)
    outside: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, progress: Mapping[str, Any]) -> "Journal":
        """Invert `as_progress`."""
        return cls(**{f.name: progress[f.name] for f in fields(cls) if f.name in progress})

    def as_progress(self) -> dict[str, Any]:
        """Return copies of the parts that have entries."""
        return {name: part.copy() for name, part in vars(self).items() if part}

    def log(self, runs: RunTable, what: str, **more: str) -> None:
        """Record a change."""
        self.changes.append({"round": runs.round, "runs": len(runs.rows), "what": what, **more})

    def note(self, ids: Rows, table: pd.DataFrame) -> None:
        """Keep the cells that are filled in; each replaces what its run had in that column."""
        cells = {(run, name): cell for run, name, cell in self.notes}
        for name, column in table.items():
            for run, cell in zip(ids.tolist(), column.astype(object), strict=True):
                cell = cell.item() if isinstance(cell, np.generic) else cell
                if not pd.api.types.is_scalar(cell) or not (pd.isna(cell) or cell == ""):
                    cells[run, str(name)] = cell if isinstance(cell, int | float) else str(cell)
        self.notes = [[*key, cell] for key, cell in cells.items()]

    def notes_of(self, runs: int) -> pd.DataFrame:
        """Return the notes, with a row for each run."""
        columns: dict[str, dict[int, Any]] = {}
        for run, name, cell in self.notes:
            columns.setdefault(name, {})[run] = cell
        return pd.DataFrame(columns, range(runs))
