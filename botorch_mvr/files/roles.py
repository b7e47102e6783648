"""Tell which columns of a table are no factors: IDs, remarks and other outcomes."""

import math
import re
from collections import defaultdict
from functools import cached_property
from heapq import nsmallest

import numpy as np
import pandas as pd

from ..numerics.picks import Rows
from ..space.amino_acids import look_like_amino_acids
from ..tables.describing import names_molecules
from ..tables.encoding import NUMERIC_SHARE
from ..tables.molecules import look_like_molecules
from .sheet import Sheet

_ID_ENDINGS = set("id no nr number index idx #".split())  # noqa: SIM905
_RUNS = set("entry row run exp experiment sample candidate rxn reaction trial".split())  # noqa: SIM905
_ID_WORDS = _ID_ENDINGS | _RUNS - {"rxn", "reaction"} | {"unnamed", "0"}
_CODE_ENDINGS = {"id", "code", "name", "cas", "lot", "sku"}
_PLACES = {"well", "plate", "barcode", "vial"}
_REMARKS = set("note notes comment comments remark remarks".split())  # noqa: SIM905
_BOOKKEEPING = {"priority", "status", "date", "timestamp"}
_OUTCOMES = {"yield", "conversion", "selectivity", "purity", "ee", "outcome", "result", "response"}
_PEAKS = set("% pct percent peak product material count counts uv".split())  # noqa: SIM905
_WELL = r"[A-P]\d\d?"
_NEIGHBOURS = 16  # The columns that may explain another's empty cells.
_STATISTICS = set("% sd std stdev se sem error var mean avg pct percent raw 1 2 3".split())  # noqa: SIM905
_FEW_ROWS = 8  # In so few, any column may have a value for each.


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|[#%]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def holds_codes(name: str) -> bool:
    """Tell from a column's name that its values are names, even if they look like numbers."""
    return bool(_CODE_ENDINGS & set(_words(name)[-1:]))


def _is_described(name: str, column: pd.Series) -> bool:
    first = column.head(256).tolist()
    return names_molecules(name) or look_like_molecules(first) or look_like_amino_acids(first)


def _finer(group: Rows, codes: Rows) -> Rows:
    return pd.factorize(group * len(codes) + codes)[0]


class Roles:
    """Judges some columns of a sheet; the ``chosen`` ones are factors by the user's word.

    Attributes:
        labels: The columns to show but not to model, each with the reason.
        outcomes: The columns to leave out, each with the reason.
    """

    def __init__(self, sheet: Sheet, names: list[str], target: str, chosen: set[str]) -> None:
        self._sheet, self._target, self._size = sheet, target, len(sheet.cells)
        self._codes = {name: pd.factorize(sheet.cells[name])[0] for name in names}
        self._counts = {name: int(codes.max()) + 1 for name, codes in self._codes.items()}
        self._positions = {name: position for position, name in enumerate(names)}
        self.labels: dict[str, str] = {}
        self.outcomes: dict[str, str] = {}
        for name in (name for name in names if name not in chosen and len(names) > 1):
            numeric = sheet.numeric_share(name) > NUMERIC_SHARE
            if why := self._label(name, numeric):
                self.labels[name] = why
            elif why := self._outcome(name, numeric):
                self.outcomes[name] = why
        if all(self._counts[name] == 1 for name in set(names) - {*self.labels, *self.outcomes}):
            ids = [name for name, why in self.labels.items() if why == "it looks like an ID"]
            # Beside a molecule's structure or a protein's sequence, an ID is still a label.
            telling = [name for name in ids if _is_described(name, sheet.cells[name])]
            self.labels = {
                k: why for k, why in self.labels.items() if k not in (telling[:1] or ids)
            }

    def _label(self, name: str, numeric: bool) -> str:
        column, words = self._sheet.cells[name], _words(name)
        blank, distinct = (column == "").mean(), self._counts[name] == self._size > _FEW_ROWS
        if _REMARKS & set(words) or " ".join(words) in _BOOKKEEPING:
            return "it looks like remarks"
        if self._awaits_results(name):
            return ""
        if blank and (owner := self._owner(name)):
            return f"it has empty cells, and follows from {owner}"
        if blank > 0.5:
            self._refuse_merged_cells(name)
            return "it is mostly empty"
        if not numeric and (twin := self._twin(name)):
            return f"it is another name for {twin}"
        placed = _PLACES & set(words) and set(words) <= _PLACES | _ID_WORDS | {"position"}
        numbered = len(words) > 1 and set(words[:-1]) <= _RUNS and words[-1] in _ID_ENDINGS
        wells = self._counts[name] > 48 and column.str.fullmatch(_WELL).all()
        on_a_plate = wells and column.str[0].nunique() > 4
        own = distinct and (not numeric or holds_codes(name) or self._is_serial(name))
        return "it looks like an ID" if placed or numbered or on_a_plate or own else ""

    def _awaits_results(self, name: str) -> bool:
        return bool(self._sheet.cells[name].isin(["PENDING", "Pending", "pending"]).any())

    def _outcome(self, name: str, numeric: bool) -> str:
        words, target = set(_words(name)), set(_words(self._target))
        named = _OUTCOMES & words or (
            target < words and len(self._target) > 2 and words - target <= _STATISTICS
        )
        if self._awaits_results(name):
            return "it has results that are pending"
        if (named or ("area" in words and _PEAKS & words)) and self._counts[name] > 1:
            return "its name is that of an outcome"
        measured = self._sheet.find(self._target) or (self._sheet.cells[name] == "").any()
        if numeric and measured and self._is_spare(name):
            return "it varies within the design of the other columns, as an outcome does"
        return ""

    @cached_property
    def _design(self) -> list[str]:
        """The coarse columns, if they tell all rows apart or form a replicated full factorial."""
        group, used = np.zeros(self._size, dtype=np.intp), list[str]()
        coarse = (name for name in self._codes if not _PLACES & set(_words(name)))
        for name in sorted(coarse, key=self._counts.__getitem__):
            finer = _finer(group, self._codes[name])
            if 2 * self._counts[name] > self._size or group.max() + 1 == self._size:
                break
            used, group = used + [name] * bool(finer.max() > group.max()), finer
        grid, runs = math.prod(self._counts[name] for name in used), np.bincount(group)
        # Random points are told apart by chance, long before they fill a grid.
        full = len(used) > 1 and grid == len(runs) and np.ptp(runs) == 0 and runs[0] <= 4
        return used if full or (runs.max() == 1 and grid <= 4 * self._size) else []

    def _is_spare(self, name: str) -> bool:
        return bool(self._design) and self._counts[name] > max(
            map(self._counts.__getitem__, self._design)
        )

    def _is_serial(self, name: str) -> bool:
        numbers = self._sheet.numbers_if_any(name)
        words = _words(name) or [""]
        named = words[-1] in _ID_ENDINGS or set(words) <= _ID_WORDS or name == "column 1"
        counting = numbers[0] <= 1 and (np.diff(numbers) == 1).all()
        gapless = np.ptp(numbers) == len(numbers) - 1 and self._is_spare(name)
        return bool((numbers % 1 == 0).all() and (named or counting or gapless))

    def _owner(self, name: str) -> str | None:
        """Return a full column that fixes this one, as a ligand fixes its amount or lack of one."""
        place = self._positions[name]
        for other in nsmallest(_NEIGHBOURS, self._full, lambda c: abs(self._positions[c] - place)):
            if _finer(self._codes[other], self._codes[name]).max() + 1 == self._counts[other]:
                return other
        return None

    @cached_property
    def _full(self) -> list[str]:
        """The coarse columns that have no empty cell."""
        coarse = (name for name, count in self._counts.items() if 2 * count <= self._size)
        return [name for name in coarse if (self._sheet.cells[name] != "").all()]

    @cached_property
    def _alike(self) -> dict[bytes, list[str]]:
        """The columns that split the rows in each way."""
        groups = defaultdict(list)
        for name, codes in self._codes.items():
            groups[codes.tobytes()].append(name)
        return groups

    def _twin(self, name: str) -> str | None:
        """Return an earlier factor whose levels, each in several rows, match these one for one."""
        if not 2 < 2 * self._counts[name] < self._size - _FEW_ROWS:
            return None
        first = next(c for c in self._alike[self._codes[name].tobytes()] if c not in self.labels)
        return None if first == name else first

    def _digest(self, name: str, codes: Rows) -> np.ndarray:
        """Return a column's term in a sum that equal rows share, and others seldom."""
        rng = np.random.default_rng(self._positions[name])
        return rng.integers(2**64, size=self._counts[name], dtype=np.uint64)[codes]

    @cached_property
    def _digests(self) -> np.ndarray:
        return np.asarray(sum(self._digest(name, codes) for name, codes in self._codes.items()))

    def _refuse_merged_cells(self, name: str) -> None:
        """Refuse a column whose values, filled downwards, tell otherwise equal rows apart."""
        empty, codes = (self._sheet.cells[name] == "").to_numpy(bool), self._codes[name]
        above = np.maximum.accumulate(np.where(empty, 0, np.arange(self._size)))
        others = self._digests - self._digest(name, codes)
        filled = others + self._digest(name, codes[above])
        if not empty[0] and len(pd.unique(filled)) > len(pd.unique(others)):
            self._sheet.refuse(
                name, empty, "as under merged cells. Fill in every row, or use --ignore"
            )
