"""Read a table of candidates, and work out which of its columns are factors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import pandas as pd

from ..runs.outcome import Aims
from .cells import folded
from .descriptors import joined
from .problems import Problems
from .roles import Roles, holds_codes
from .sheet import Sheet
from .summaries import refuse_summaries

IGNORE = "If it is no factor, use --ignore."
_SHOWN_LEVELS = 6


@dataclass(frozen=True)
class Choices:
    """The columns that the user wants ignored, read as numbers, or read as levels.

    Attributes:
        outcomes: Those beside the target that are measured; a table need not have them.
    """

    ignore: Sequence[str] = ()
    numbers: Sequence[str] = ()
    levels: Sequence[str] = ()
    outcomes: Sequence[str] = ()

    def with_outcomes(self, aims: Aims) -> "Choices":
        """Return the choices by which known outcomes are numbers, and no other is a factor."""
        known = [outcome.name for outcome in aims.outcomes if outcome.known]
        return Choices(
            self.ignore, [*self.numbers, *known], self.levels, [o.name for o in aims.measured]
        )

    def within(self, sheet: Sheet, target: str) -> "Choices":
        """Return the same in a sheet's spelling."""
        lists = [
            [str(sheet.column(name).name) for name in names]
            for names in (self.ignore, self.numbers, self.levels)
        ]
        outcomes = [name for name in map(sheet.find, self.outcomes) if name]
        ignore, numbers, levels = map(set, lists)
        if (ignore | {sheet.find(target), *outcomes}) & (numbers | levels) or numbers & levels:
            raise ValueError(
                "A column can be only one of the target, --ignore, --numbers and --levels."
            )
        return Choices(lists[0], lists[1], lists[2], outcomes)

    def read(self, sheet: Sheet, name: str) -> pd.Series:
        """Return a factor's column, with whole numbers as integers."""
        if name in self.levels or (holds_codes(name) and name not in self.numbers):
            return sheet.levels(name)
        column = sheet.numbers(name) if name in self.numbers else sheet.typed(name)
        whole = column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53
        return column.astype(int) if whole else column


@dataclass
class ParsedCandidates:
    """Candidates as `Campaign` takes them, and a line on each column of their file."""

    space: Any
    lines: list[str]
    units: dict[str, str]
    labels: list[str] = field(default_factory=list)
    descriptors: dict[str, Any] = field(default_factory=dict)

    @property
    def levels(self) -> dict[str, list[Any]]:
        """The levels of each factor that has some."""
        columns = self.space.items() if hasattr(self.space, "items") else ()
        return {
            name: column.unique().tolist()
            for name, column in columns
            if name not in self.labels and getattr(column, "dtype", None) == "category"
        }


def judged(sheet: Sheet, target: str, choices: Choices) -> tuple[dict[str, str], Roles]:
    """Say of each column that is no factor why not; ``choices`` are in the sheet's spelling."""
    chosen, verdicts = {*choices.numbers, *choices.levels}, dict.fromkeys(choices.ignore, "ignored")
    verdicts |= dict.fromkeys(choices.outcomes, "an outcome; its values are no factor")
    if outcome := sheet.find(target):
        verdicts[outcome] = "the target; its values are no factor"
    roles = Roles(sheet, [c for c in sheet.cells.columns if c not in verdicts], target, chosen)
    for name, why in roles.outcomes.items():
        verdicts[name] = f"left out: {why}. To make it a factor, use --numbers or --levels"
    for name, why in roles.labels.items():
        verdicts[name] = f"a label, not a factor: {why}. To make it one, use --numbers or --levels"
    factors = [name for name in sheet.cells.columns if name not in verdicts]
    if not factors:
        raise ValueError(f"{sheet.name} has no factor: {verdicts}.")
    if not outcome:
        _refuse_misspelt_target(sheet, target, [name for name in factors if name not in chosen])
    return verdicts, roles


def read_candidates(sheet: Sheet, target: str, choices: Choices) -> ParsedCandidates:
    """Return the candidates. IDs and remarks become labels, and other outcomes are left out."""
    choices, problems = choices.within(sheet, target), Problems()
    settled = {
        *choices.ignore,
        *choices.numbers,
        *choices.levels,
        *choices.outcomes,
        sheet.find(target),
    }
    descriptors = joined(
        sheet, [c for c in sheet.cells.columns if c not in settled], choices.levels
    )
    describing = [name for table in descriptors.values() for name in table.columns]
    verdicts, roles = judged(sheet, target, replace(choices, ignore=[*choices.ignore, *describing]))
    factors = [name for name in sheet.cells.columns if name not in verdicts]
    chosen = {*choices.numbers, *choices.levels}
    refuse_summaries(sheet, [name for name in sheet.cells.columns if name not in chosen])
    columns = {name: sheet.cells[name] for name in roles.labels}
    for name in factors:
        with problems.noted(IGNORE):
            columns[name] = choices.read(sheet, name)
    problems.refuse()
    kept = [name for name in sheet.cells.columns if name in columns]
    table = pd.DataFrame({name: columns[name] for name in kept})
    units = {name: sheet.unit(name) for name in factors if table[name].dtype.kind in "if"}
    for name in factors:
        with problems.noted():
            merged = "" if name in chosen else _unify(sheet, table, name, factors)
            verdicts[name] = describe(table[name], units.get(name, "")) + merged
    problems.refuse()
    lines = [f"{name}: {verdicts[name]}" for name in sheet.cells.columns.drop(describing)]
    lines += [
        f"{_some(list(own.columns))}: descriptors of {name}, and not on plates. To make one a "
        "factor, use --numbers"
        for name, own in descriptors.items()
    ]
    own = {name: f"{name} (yours)" for name in kept if folded(name) in ("run_id", "candidate")}
    table = table.rename(columns=own).reset_index(drop=True)
    labels = [own.get(name, name) for name in roles.labels]
    kept_descriptors = {name: each for name, each in descriptors.items() if name in factors}
    return ParsedCandidates(table, lines, units, labels, kept_descriptors)


def _some(names: list[str]) -> str:
    more = len(names) - _SHOWN_LEVELS
    return ", ".join(names[:_SHOWN_LEVELS]) + f" and {more:,} more" * (more > 0)


def _refuse_misspelt_target(sheet: Sheet, target: str, factors: list[str]) -> None:
    aim = folded(target)
    for name in factors:
        one_letter = len(name) == len(aim) > 2 and sum(map(str.__ne__, folded(name), aim)) == 1
        if (
            one_letter or get_close_matches(aim, [folded(name)], cutoff=0.85)
        ) and sheet.numeric_share(name):
            raise ValueError(
                f"{sheet.name} has no column {target!r}. Did you mean {name!r}? If that is a "
                f"factor, name it with --numbers."
            )


def describe(column: pd.Series, unit: str = "") -> str:
    """Return what kind of factor a column is, and its values."""
    count = column.nunique()
    if count == 1:
        return f"always {column.iloc[0]} {unit}".strip()
    if column.dtype.kind in "if":
        ends = f"from {column.min():.10g} to {column.max():.10g} {unit}"
        return f"a number, {count:,} values {ends}".strip()
    shown = " | ".join(str(level)[:30] for level in column.unique()[:_SHOWN_LEVELS])
    return f"{count:,} levels: {shown}" + " | ..." * (count > _SHOWN_LEVELS)


def refuse_lookalikes(sheet: Sheet, table: pd.DataFrame, name: str, factors: list[str]) -> None:
    """Refuse numbers such as 1.1 and 1.10 where only their spelling tells two rows apart."""
    texts = sheet.cells[name]
    if (count := table[name].nunique()) < len(texts) and count < texts.nunique():
        alike, same = (
            table[factors].duplicated(),
            table[factors].assign(**{name: texts}).duplicated(),
        )
        sheet.refuse(
            name,
            alike & ~same,
            "which is an earlier row's number in another spelling. If these are names, use "
            "--levels, and otherwise --numbers",
        )


def _unify(sheet: Sheet, table: pd.DataFrame, name: str, factors: list[str]) -> str:
    """Merge spellings such as THF and thf, unless they may differ, as Co and CO do."""
    column = table[name]
    if column.dtype.kind in "if":
        refuse_lookalikes(sheet, table, name, factors)
        return ""
    counts = column.value_counts()
    spellings = pd.Series(counts.index.astype(str), counts.index)
    usual = spellings.groupby(spellings.str.casefold().to_numpy()).transform("first")
    odd = usual[usual != spellings]
    if odd.empty or len(counts) > max(len(column) // 2, 50):  # So many are names, as in SMILES.
        return ""
    unified = table[factors].assign(**{name: column.map(usual).astype("category")})
    if unified.duplicated().sum() > table[factors].duplicated().sum() or odd.str.len().min() < 3:
        sheet.refuse(
            name,
            column.isin(odd.index),
            "which differs from another level only in letter case. Respell it, or keep both with "
            "--levels",
        )
    table[name] = unified[name]
    return "; read " + ", ".join(f"{seen} as {meant}" for seen, meant in odd.head(3).items())
