"""Tables of other campaigns' results, as `Related`."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..runs.related import MOST_RELATED, Related
from ..runs.results import Results
from .encoding import Encoding
from .outcomes import results_in


def tasks_in(table: pd.DataFrame, by: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the rows of each campaign in a table."""
    if by is None:
        yield name, table
        return
    if by not in table:
        raise ValueError(f"{name} has no column {by!r}; it has {list(table)}.")
    if table[by].isna().any():
        raise ValueError(f"{name}, row {table[by].isna().argmax()}: {by} is empty.")
    if (count := table[by].nunique()) > MOST_RELATED:
        raise ValueError(f"The limit is {MOST_RELATED} related campaigns, but {by} has {count}.")
    for value, rows in table.groupby(by, sort=False, observed=True):
        yield str(value), rows


def related(
    name: str,
    table: pd.DataFrame,
    encoding: Encoding,
    measured: Sequence[Hashable],
    typical: np.ndarray,
) -> tuple[Related, Encoding]:
    """Return a campaign's results, and the encoding with its levels.

    A factor that it lacks is taken at the ``typical`` point's value, so it says nothing of that.
    """
    if not table.columns.isin(measured).any():
        raise ValueError(
            f"{name} has no column {measured[0]!r}; it has {list(table)}. Rename its outcome."
        )
    shared = [column for column in encoding.columns if column in table]
    if not shared:
        raise ValueError(f"{name} has none of the factors {encoding.columns}.")
    table = table.reindex(columns=[*shared, *measured])
    places = [f"{name}, row {row}" for row in table.index]
    filled, cells, _ = results_in(table, measured, None, places)
    Y = Results.of(np.flatnonzero(filled), cells, None, "rows", len(measured)).values
    valued = ~np.isnan(Y).all(1)
    table = table.iloc[np.flatnonzero(filled)[valued]]
    part = Encoding(shared, {k: v for k, v in encoding.levels.items() if k in shared}, []).knowing(
        table
    )
    X = np.tile(typical, (len(table), 1))
    try:
        X[:, list(map(encoding.columns.index, shared))] = part.encode(table)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return Related(name, X, Y[valued]), replace(encoding, levels=encoding.levels | part.levels)
