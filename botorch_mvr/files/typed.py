"""Factors and their values as they are typed: ``ligand=XPhos``, ``temperature=20 to 140``."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from ..space.rule_text import without_unit
from ..tables import Plate
from .candidates import Choices
from .cells import folded
from .factors import read_factors
from .sheet import Sheet


def sheet_of(name: str, columns: Mapping[str, Sequence[Any]]) -> Sheet:
    """Return columns of any lengths as the cells of a file."""
    texts = {
        k: pd.Series([str(v).strip() for v in own], dtype="string") for k, own in columns.items()
    }
    return Sheet(name, pd.DataFrame(texts).fillna("").rename(index=lambda row: row + 1))


def spelled(name: str, names: Collection[Any]) -> Any:
    """Return a name as it is among others, but for case, spaces and a unit; or else as it is."""
    for form in (str, without_unit):
        if len(same := [each for each in names if folded(form(each)) == folded(name)]) == 1:
            return same[0]
    return name.strip()


def pairs(option: str, texts: Iterable[str], names: Collection[Any]) -> dict[Any, list[str]]:
    """Return the values that texts such as NAME=VALUE give each name."""
    result: dict[Any, list[str]] = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not name.strip() or not value.strip():
            raise ValueError(f'{option} "{text}" must be a name, = and a value.')
        result.setdefault(spelled(name, names), []).append(value.strip())
    return result


def values_of(
    option: str,
    given: Mapping[Any, Sequence[str]],
    names: Collection[Any],
    levels: Mapping[Any, Any],
) -> dict[Any, Any]:
    """Return each factor's list or `Range`, given the ``names`` and ``levels`` so far."""
    sheet, result = sheet_of(option, given), {}
    for name in given:
        own = sheet.filled(name)
        if name in levels:
            result[name] = own.levels(name, levels[name]).tolist()
        else:
            factor = read_factors(own, "", Choices(numbers=[name] * (name in names))).space[name]
            result[name] = factor.tolist() if isinstance(factor, pd.Series) else factor
    return result


def control_of(text: str, names: Collection[Any]) -> dict[Any, str]:
    """Return the cells of ``ligand=none, base=K3PO4``. A level may have commas of its own."""
    parts = re.split(r"[,;]\s*(?=[^,;=]+=)", text)
    return {name: own[-1] for name, own in pairs("--control", parts, names).items()}


def read_plate_setup(
    wells: str,
    shared: Sequence[str],
    controls: Sequence[Mapping[Any, str]],
    names: Collection[Any],
    levels: Mapping[Any, Any],
) -> Plate:
    """Return the plate of 96 or 4x6 wells, texts such as temperature=2, and controls' cells."""
    if not (shape := re.fullmatch(r"(\d+)(?:\s*[x×]\s*(\d+))?", wells.strip().lower())):
        raise ValueError(f'The wells are "{wells}"; write a number such as 96, or rows x columns.')
    most = {}
    for name, (*_, count) in pairs("--shared", shared, names).items():
        if not count.isdigit() or not int(count):
            raise ValueError(
                f'A plate cannot have "{count}" values of {name}; give a whole number.'
            )
        most[name] = int(count)
    typed = []
    for number, control in enumerate(controls, 1):
        cells = {spelled(name, names): [cell] for name, cell in control.items() if cell != ""}
        sheet = sheet_of(f"Control {number}", cells)
        typed.append(
            {
                name: (
                    sheet.numbers(name)
                    if name in names and name not in levels
                    else sheet.levels(name, levels.get(name, ()))
                ).tolist()[0]
                for name in cells
            }
        )
    size = (int(shape[1]), int(shape[2])) if shape[2] else int(shape[1])
    return Plate(size, shared=most, controls=typed)
