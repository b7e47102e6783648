"""Findings in the user's terms: the readings that look wrong, and the plates that differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.picks import Rows
from ..runs import plausibility
from ..runs.findings import Doubt, Findings, first_look
from ..runs.forecasts import standardised_errors
from ..runs.outcome import Outcome
from ..runs.table import RunTable

_SURPRISING = 3.5


@dataclass(frozen=True)
class Suspect:
    """A reading that looks wrong.

    Attributes:
        run_id: Its run.
        outcome: Its outcome's name.
        value: The reading.
        expected: What the other runs suggest; NaN if no model was asked.
        used: Whether the model still takes it for true.
        why: The reason, as part of a sentence.
    """

    run_id: int
    outcome: Any
    value: float
    expected: float
    used: bool
    why: str


def suspects(runs: RunTable, found: Findings, outcome: Outcome) -> list[Suspect]:
    """Return the doubtful ones among the runs that have values."""
    result, sign = [], outcome.sign
    for at in np.flatnonzero(found.doubts).tolist():
        run = int(runs.measured[at])
        value, expected = sign * float(runs.values[run]), sign * float(found.expected[at])
        side = "higher" if value > expected else "lower"
        why = {
            Doubt.IMPOSSIBLE: "is far outside the range of possible values",
            Doubt.OTHER_SCALE: "is on a plate whose readings are on another scale than the "
            "others, as fractions are beside percentages",
            Doubt.CONTRADICTED: f"disagrees with the same conditions' other runs, which suggest "
            f"{expected:.4g}",
            Doubt.UNEXPECTED: f"is far {side} than the {expected:.4g} that other runs suggest; it "
            + (
                "may be a typo or a discovery" if sign * (value - expected) > 0 else "may be a typo"
            ),
        }[found.doubts[at]]
        result.append(Suspect(run, outcome.name, value, expected, bool(found.believed[at]), why))
    return result


def stand_out(runs: RunTable, ids: Rows, outcome: Outcome) -> bool:
    """Tell, without a model, whether any of these runs is unusual enough to be inspected."""
    new, runs = np.isin(runs.measured, ids), runs[runs.measured]
    if not new.any():
        return False
    odd = runs.values != runs.values.clip(*plausibility.fences(runs.values))
    odd |= (first_look(runs, outcome).doubts > 0) | plausibility.at_odds(runs.values, runs.rows)
    odd |= np.abs(standardised_errors(runs.forecasts, runs.values, runs.noise)) > _SURPRISING
    return bool(odd[new].any())


def plate_shifts(runs: RunTable, found: Findings, sign: float) -> dict[int, float]:
    """Return by how much each round read too high on average, if the rounds differ."""
    shifted = found.shifts != 0
    plates = plausibility.plates_of(runs[runs.measured])[shifted]
    numbers, group, counts = np.unique(plates, return_inverse=True, return_counts=True)
    means = sign * np.bincount(group, found.shifts[shifted]) / counts
    return dict(zip(numbers.tolist(), means.tolist(), strict=True))
