"""What an inspection of the readings has found. Arrays have an entry for each measured run."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats
from . import plausibility
from .censoring import with_limits
from .outcome import Outcome
from .plausibility import Mask
from .table import RunTable


class Doubt(IntEnum):
    """Why a reading looks wrong."""

    NONE = 0
    IMPOSSIBLE = 1
    OTHER_SCALE = 2
    CONTRADICTED = 3
    """By another run of its candidate."""
    UNEXPECTED = 4
    """In view of the other candidates."""


@dataclass(frozen=True)
class Findings:
    """How each reading is to be taken. Larger values are better.

    Attributes:
        values: The readings as an average plate would have given them; a censored one is its limit.
        shifts: What was subtracted to that end.
        doubts: A `Doubt`.
        believed: Whether the reading is taken for true. One may be in doubt and still believed.
        penalty: Whether it lies so far below the rest that it is modelled as a failure.
        expected: The value that the other runs suggest; NaN without a model.
        errors: Standardised errors of predictions from the other candidates; NaN for a reading
            that is not modelled.
        offset_variance: What the estimates of the plates' effects leave open, in squared units.
    """

    values: Floats
    shifts: Floats
    doubts: NDArray[np.int8]
    believed: Mask
    penalty: Mask
    expected: Floats
    errors: Floats
    offset_variance: float = 0.0

    @property
    def modelled(self) -> Mask:
        """Which readings the model of values uses."""
        return self.believed & ~self.penalty


def first_look(runs: RunTable, outcome: Outcome) -> Findings:
    """Return the findings that need no model. Some reading is always believed."""
    y, n = with_limits(runs.values, runs.censoring), len(runs.rows)
    doubts = np.select(
        [
            plausibility.on_another_scale(runs),
            plausibility.impossible(y, runs.noise, outcome.signed(outcome.ends)),
        ],
        [Doubt.OTHER_SCALE, Doubt.IMPOSSIBLE],
    ).astype(np.int8)
    believed, unknown = (doubts == 0) | doubts.all(), np.full(n, np.nan)
    return Findings(y, np.zeros(n), doubts, believed, np.zeros(n, bool), unknown, unknown)
