"""The S-BPE loop with DataFrames in and out."""

from dataclasses import dataclass
from typing import Any

import gpytorch
import numpy as np
import pandas as pd

from .. import checks
from ..bounds import Assumptions
from ..loop import SBPE, Best, Prediction
from .encoding import Encoding

FAILED = "failed"
_OWN_COLUMNS = ("run_id", "candidate")


@dataclass(frozen=True)
class BestRow(Best):
    """The recommendation, with its ``row`` of the candidate table."""

    row: pd.Series


class Campaign:
    """Find the best row of a table from noisy measurements, a plate at a time.

    Example:
        >>> campaign = Campaign(conditions, target="yield", budget=384, batch_size=96, seed=0)
        >>> plate = campaign.ask()
        >>> plate["yield"] = measure(plate)
        >>> campaign.tell(plate)
        >>> campaign.best().row
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        target: str,
        *,
        budget: int,
        batch_size: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        minimize: bool = False,
        unique: bool = False,
        covar_module: gpytorch.kernels.Kernel | None = None,
        tolerance: float | None = None,
        assumptions: Assumptions | None = None,
    ) -> None:
        """Set up a campaign. The keyword arguments are those of `SBPE`.

        Args:
            candidates: A row for each thing that can be run. Numeric columns are quantities;
                text, boolean and categorical ones are unordered levels.
            target: The name of the outcome. If the table has that column, it is ignored.
            budget: The number of runs in all, failed ones included.
            batch_size: The runs in each plate.
            rounds: The number of plates.
            seed: Fixes the first plate and the order of ties.
            minimize: Look for the smallest outcome.
            unique: Run no candidate twice.
            covar_module: A kernel on the table's columns, with levels coded 0, 1, ... in
                order of appearance.
            tolerance: Stop after a plate once ``regret_bound`` is at most this.
            assumptions: Prove the bound from these. Their kernel sees the columns as
                ``covar_module`` would.
        """
        if not isinstance(candidates, pd.DataFrame):
            raise TypeError(f"candidates must be a DataFrame, not a {type(candidates).__name__}.")
        self.target, self._minimize = target, minimize
        self._table = candidates.drop(columns=target, errors="ignore").copy()
        names = pd.Index([*_OWN_COLUMNS, *self._table.columns, target])
        if names.has_duplicates:
            raise ValueError(
                f"A plate would have the column {names[names.duplicated()][0]!r} twice; rename it."
            )
        if self._table.empty:
            raise ValueError(
                "candidates is empty; it needs a row, and a column besides the target."
            )
        self._encoding = Encoding(self._table)
        self._loop = SBPE(
            self._encoding(self._table),
            budget=budget,
            batch_size=batch_size,
            rounds=rounds,
            seed=seed,
            minimize=minimize,
            unique=unique,
            cat_dims=self._encoding.cat_dims,
            covar_module=covar_module,
            tolerance=tolerance,
            assumptions=assumptions,
        )

    @property
    def done(self) -> bool:
        """Whether all runs are in, and the budget is spent or ``tolerance`` is met."""
        return self._loop.done

    def ask(self) -> pd.DataFrame:
        """Return the outstanding runs: run_id, candidate, the table's columns, an empty target."""
        return self._runs(self._loop.ask().ids.numpy())

    def tell(self, plate: pd.DataFrame) -> None:
        """Record the results in a table with run_id and the target. All are taken, or none.

        An empty cell leaves its run pending, and the word ``failed`` marks a failed run.
        """
        for name in ("run_id", self.target):
            if list(plate.columns).count(name) != 1:
                raise ValueError(f"The plate needs one column {name!r}; it has {list(plate)}.")
        cells = plate[self.target]
        words = cells.astype("string").str.strip().str.lower().fillna("")
        values = cells.where(~words.isin(["", FAILED])).to_numpy(object, na_value=np.nan)
        ids = pd.to_numeric(plate["run_id"], errors="coerce").to_numpy(float, na_value=np.nan)
        told = (words != "").to_numpy()
        if np.isnan(ids[told]).any():
            raise ValueError(f"Unknown run id {plate['run_id'][told & np.isnan(ids)].iloc[0]!r}.")
        pairs = zip(ids[told], values[told], strict=True)
        self._loop.tell(ids[told], [self._number(run, cell) for run, cell in pairs])

    def _number(self, run: float, cell: Any) -> float:
        try:
            if isinstance(cell, str) and np.isnan(float(cell)):
                raise ValueError  # The text "nan" could mean pending or failed.
            return float(cell)
        except (TypeError, ValueError):
            raise ValueError(
                f"Run {run:.15g}: {self.target} is {cell!r}, not a number. Leave it empty if the "
                f'run is pending, or write "{FAILED}".'
            ) from None

    def best(self) -> BestRow:
        """Return the recommendation, from all results so far."""
        best = self._loop.best()
        return BestRow(**vars(best), row=self._table.iloc[best.index].copy())

    def survivors(self) -> pd.DataFrame:
        """Return the candidates that could still be the best."""
        return self._candidates(self._loop.survivors().numpy())

    def top(self, k: int = 10) -> pd.DataFrame:
        """Return the k candidates with the best estimates, measured or not, with intervals."""
        estimates = self._estimates(self._loop.predict())
        ranked = estimates.sort_values("mean", ascending=self._minimize, kind="stable")
        leaders = ranked.head(checks.count("k", k))
        rows = leaders.index.to_numpy()
        return pd.concat([self._candidates(rows), leaders.reset_index(drop=True)], axis=1)

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return mean, lower and upper for each row of any table with the candidates' columns."""
        return self._estimates(self._loop.predict(self._encoding(table))).set_axis(table.index)

    @property
    def history(self) -> pd.DataFrame:
        """Every run so far, with its round and its status: pending, measured or failed."""
        ledger = self._loop.ledger
        status = np.where(np.isnan(ledger.values), FAILED, "measured")
        extra = {"round": ledger.rounds, "status": np.where(ledger.told, status, "pending")}
        return pd.concat([self._runs(np.arange(len(status))), pd.DataFrame(extra)], axis=1)

    def _candidates(self, rows: np.ndarray) -> pd.DataFrame:
        table = self._table.iloc[rows].reset_index(drop=True)
        table.insert(0, "candidate", rows)
        return table

    def _runs(self, ids: np.ndarray) -> pd.DataFrame:
        table = self._candidates(self._loop.ledger.rows[ids])
        table.insert(0, "run_id", ids)
        table[self.target] = self._loop.ledger.values[ids]
        return table

    @staticmethod
    def _estimates(prediction: Prediction) -> pd.DataFrame:
        return pd.DataFrame({name: part.numpy() for name, part in vars(prediction).items()})
