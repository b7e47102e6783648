"""Read a table of candidates, and work out which of its columns are factors."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..tables.encoding import NUMERIC_SHARE
from .cells import folded
from .sheet import Sheet

_ID_WORDS = {
    "id",
    "no",
    "nr",
    "index",
    "idx",
    "entry",
    "row",
    "run",
    "well",
    "barcode",
    "#",
    "column",
    "unnamed",
}
_REMARK_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}
_OUTCOME_WORDS = {
    "yield",
    "conversion",
    "selectivity",
    "purity",
    "ee",
    "outcome",
    "result",
    "response",
}
_FEW_ROWS = 8  # In so few, any column may have a value for each.
_SHOWN_LEVELS = 6


@dataclass(frozen=True)
class Choices:
    """The columns that the user wants ignored, read as numbers, or read as levels."""

    ignore: Sequence[str] = ()
    numbers: Sequence[str] = ()
    levels: Sequence[str] = ()


@dataclass
class Understood:
    """A table of factors and labels, and a line on each column of its file."""

    table: pd.DataFrame
    labels: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


def read_candidates(sheet: Sheet, target: str, choices: Choices) -> Understood:
    """Return the candidates. IDs and remarks become labels, and other outcomes are left out."""
    ignored, numbers, levels = (
        {sheet.column(name).name for name in names} for names in vars(choices).values()
    )
    chosen, outcome = numbers | levels, sheet.find(target)
    if outcome in chosen or numbers & levels or ignored & chosen:
        raise ValueError(
            "A column can be only one of the target, --ignore, --numbers and --levels."
        )
    verdicts = dict.fromkeys(ignored, "ignored") | (
        {outcome: "the target; its values are no factor"} if outcome else {}
    )
    others = [name for name in sheet.cells.columns if name not in verdicts]
    labels, outcomes = _no_factors(sheet, others, target, chosen)
    verdicts |= {
        name: f"left out: {why}. To make it a factor, use --numbers"
        for name, why in outcomes.items()
    }
    verdicts |= {
        name: f"a label, not a factor: {why}. To make it one, use --numbers or --levels"
        for name, why in labels.items()
    }
    columns = {}
    for name in others:
        if name in labels:
            columns[name] = sheet.cells[name]
        elif name not in outcomes:
            columns[name] = (
                sheet.numbers
                if name in numbers
                else sheet.levels
                if name in levels
                else sheet.typed
            )(name)
    result = Understood(pd.DataFrame(columns), list(labels))
    factors = [name for name in columns if name not in labels]
    if not factors:
        raise ValueError(
            f"{sheet.name} has no factor: "
            + "; ".join(f"{k} is {v}" for k, v in verdicts.items())
            + "."
        )
    for name in factors:
        merged = "" if name in levels else _unify_case(sheet, result.table, name, factors)
        result.table[name] = _tidy(result.table[name])
        verdicts[name] = describe(result.table[name]) + merged
    result.lines = [f"{name}: {verdicts[name]}" for name in sheet.cells.columns]
    for name in {"run_id", "candidate"} & set(map(folded, columns)):
        own = sheet.column(name).name
        result.table = result.table.rename(columns={own: f"{own} (yours)"})
        result.labels = [f"{own} (yours)" if label == own else label for label in result.labels]
    result.table = result.table.reset_index(drop=True)
    return result


def describe(column: pd.Series) -> str:
    """Return what kind of factor a column is, and its values."""
    count = column.nunique()
    if count == 1:
        return f"always {column.iloc[0]}"
    if column.dtype.kind in "if":
        return f"a number, {count:,} values from {column.min():g} to {column.max():g}"
    shown = " | ".join(str(level)[:30] for level in column.unique()[:_SHOWN_LEVELS])
    return f"{count:,} levels: {shown}" + " | ..." * (count > _SHOWN_LEVELS)


def _tidy(column: pd.Series) -> pd.Series:
    whole = column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53
    return column.astype(int) if whole else column


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _no_factors(
    sheet: Sheet, names: list[str], target: str, chosen: set
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the columns that are labels and those that are outcomes, each with the reason."""
    size, labels, outcomes = len(sheet.cells), {}, {}
    codes = {name: pd.factorize(sheet.cells[name])[0] for name in names}
    counts = {name: int(code.max()) + 1 for name, code in codes.items()}
    design = _design(codes, counts, size)
    for name in (name for name in names if name not in chosen and len(names) > 1):
        column, words = sheet.cells[name], _words(name)
        numeric, blank = sheet.numeric_share(name) > NUMERIC_SHARE, (column == "").mean()
        spare = bool(design) and name not in design
        if blank > 0.5 or _REMARK_WORDS & set(words):
            labels[name] = "it is mostly empty" if blank > 0.5 else "it looks like remarks"
        elif blank and (owner := _owner(sheet, codes, name)):
            labels[name] = f"it has empty cells, and follows from {owner}"
        elif not numeric and (twin := _twin(codes, name, labels)):
            labels[name] = f"it is another name for {twin}"
        elif counts[name] == size > _FEW_ROWS and (
            not numeric or _counts_rows(column, words, spare)
        ):
            labels[name] = "it looks like an ID"
        elif (
            numeric
            and counts[name] > 1
            and (
                _OUTCOME_WORDS & set(words)
                or (len(target) > 2 and set(_words(target)) < set(words))
            )
        ):
            outcomes[name] = "its name is that of an outcome"
        elif (
            numeric
            and spare
            and counts[name] > max(counts[other] for other in design)
            and (sheet.find(target) or blank)
        ):
            outcomes[name] = (
                "other columns already tell the rows apart, so it looks like an outcome"
            )
    if len(labels) + len(outcomes) == len(names):  # Names are all there is to go by.
        labels = {name: why for name, why in labels.items() if "ID" not in why}
    return labels, outcomes


def _owner(sheet: Sheet, codes: dict[str, np.ndarray], name: str) -> str | None:
    """Return a full column that fixes this one, as a ligand fixes its amount, which None lacks."""
    for other, code in codes.items():
        count = code.max() + 1
        fixes = len(pd.unique(code * len(code) + codes[name])) == count
        if fixes and 2 * count <= len(code) and (sheet.cells[other] != "").all():
            return other
    return None


def _twin(codes: dict[str, np.ndarray], name: str, labels: dict[str, str]) -> str | None:
    """Return an earlier factor whose levels, each in several rows, match this one's one for one."""
    code, earlier = codes[name], list(codes)[: list(codes).index(name)]
    twins = (other for other in earlier if other not in labels and (codes[other] == code).all())
    return next(twins, None) if 0 < 2 * code.max() < len(code) - _FEW_ROWS else None


def _design(codes: dict[str, np.ndarray], counts: dict[str, int], size: int) -> list[str]:
    """Return coarse columns that tell all rows apart, if the table is a design in them."""
    group, used = np.zeros(size, dtype=np.intp), []
    for name in sorted(codes, key=counts.__getitem__):
        if 2 * counts[name] > size:
            break
        finer = pd.factorize(group * counts[name] + codes[name])[0]
        used += [name] * bool(finer.max() > group.max())
        group = finer
        if group.max() + 1 == size:
            # Random points are told apart by chance, long before they fill a grid.
            return used if math.prod(counts[name] for name in used) <= 4 * size else []
    return []


def _counts_rows(column: pd.Series, words: list[str], spare: bool) -> bool:
    """Tell whether distinct numbers are serial numbers."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    whole = bool((numbers % 1 == 0).all())
    return whole and (
        bool(_ID_WORDS & set(words))
        or (
            np.ptp(numbers) == len(numbers) - 1
            and (spare or (numbers[0] <= 1 and (np.diff(numbers) == 1).all()))
        )
    )


def _unify_case(sheet: Sheet, table: pd.DataFrame, name: str, factors: list[str]) -> str:
    """Merge spellings such as THF and thf, unless they may differ, as Co and CO do."""
    column = table[name]
    if column.dtype.kind in "if":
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
