"""The loop's estimates and records as columns of a table."""

from typing import Any

import numpy as np
import pandas as pd

from ..loop import Prediction
from ..runs.outcome import Aims
from ..runs.results import FAILED
from ..runs.table import RunTable
from .outcomes import limits_column


def beside(table: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """Append our columns; one whose name the user has taken gets an underscore."""
    return pd.concat([table, ours.rename(columns=lambda c: f"{c}_" if c in table else c)], axis=1)


def estimates(prediction: Prediction, aims: Aims) -> pd.DataFrame:
    """Return mean, lower and upper; unless the aims are plain, three columns for each outcome."""
    parts = [part.numpy() for part in (prediction.mean, prediction.lower, prediction.upper)]
    if aims.plain:
        return pd.DataFrame(dict(zip(("mean", "lower", "upper"), parts, strict=True)))
    columns: dict[Any, Any] = {
        f"{outcome.name}{end}": part[:, j]
        for j, outcome in enumerate(aims.measured)
        if outcome.matters
        for end, part in zip(("", "_lower", "_upper"), parts, strict=True)
    }
    if prediction.probability is not None:
        columns["probability"] = prediction.probability.numpy()
    return pd.DataFrame(columns)


def statuses(runs: RunTable, names: list[Any]) -> pd.DataFrame:
    """Return the text of any censored readings, and each run's round and status."""
    ids, texts = np.arange(len(runs.rows)), {}
    for place, name in enumerate(names):
        if (one := runs.outcome(place)).censoring.any():
            texts[limits_column(name, len(names))] = np.where(one.censoring, one.readings, "")
    missed = runs.skipped | ~np.isin(ids, runs.outstanding)
    kinds = [np.isin(ids, runs.measured), np.isin(ids, runs.back), runs.cancelled, missed]
    status = np.select(kinds, ["measured", FAILED, "cancelled", "skipped"], "pending")
    return pd.DataFrame(texts | {"round": runs.own_rounds, "status": status})
