"""Which factors matter: the share of the outcome's variance that each explains by itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..runs.plausibility import fences

if TYPE_CHECKING:
    from .campaign import Campaign

_SAMPLED = 4096
_BINS = 8


def importance(campaign: Campaign) -> pd.Series:
    """Return each factor's ω² in a one-way analysis of the estimates at a sample of candidates.

    The total variance is at least half that of the first plate, so a model that has learned little
    gives small shares. Factors that go together each get the share that they have in common.
    """
    loop, encoding = campaign.loop, campaign.encoding
    points = loop.view.sample(_SAMPLED)
    runs = loop.ledger.outcome(shown := loop.view.aims.shown)
    runs = runs[runs.measured]
    if not len(runs.rows):
        return pd.Series(0.0, encoding.columns, name="share")
    first = runs.values[runs.own_rounds == runs.own_rounds.min()]
    estimates = loop.predict(points).mean.numpy().reshape(len(points), -1)[:, shown]
    estimates, n = estimates - estimates.mean(), len(points)
    total = n * max(estimates.var(), first.clip(*fences(first)).var() / 2) or 1.0
    shares = {}
    for name, column in zip(encoding.columns, points.T, strict=True):
        if name not in encoding.levels and len(np.unique(column)) > _BINS:
            column = np.quantile(column, np.arange(1, _BINS) / _BINS).searchsorted(column)
        _, group, counts = np.unique(column, return_inverse=True, return_counts=True)
        between = np.sum(np.bincount(group, estimates) ** 2 / counts)
        by_chance = (len(counts) - 1) * (estimates @ estimates - between) / max(n - len(counts), 1)
        shares[name] = max(between - by_chance, 0.0) / total
    return pd.Series(shares, name="share").sort_values(ascending=False, kind="stable")
