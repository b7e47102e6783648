"""Readings that are only limits, such as ``<0.1``, ``>99`` and ``n.d.``.

A run's censoring code is 0 for a plain reading, `BELOW` or `ABOVE` if its value is a limit, and
`UNDETECTED` if it lies below a limit that was not stated; its value is then 0.
"""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..numerics.picks import Floats

Codes = NDArray[np.int8]

BELOW, ABOVE, UNDETECTED = -1, 1, -2
SIGN = "^(?:[<>\uff1c\uff1e]=?|[≤≥⩽⩾≦≧]) *"
"""A pattern for what comes before a limit."""

NOT_DETECTED = (
    r"(?i)(?:[<≤]|below)\s*(?:the\s+)?(?:l\.?l?o\.?[dq]\.?|m?dl|rl|detection limit)"
    r"|n\.?\s?d\.?|b\.?d\.?l\.?|bl?oq|blq|blod|(?:not |un)detect(?:ed|able)|traces?"
)
"""A pattern for a whole cell."""

_TRACE = 0.05  # An unstated limit of detection is at most this share of the largest reading.


def parsed(cell: Any) -> tuple[float, int]:
    """Return a reading's value and code. What is no number and no limit raises a ValueError."""
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell), 0
    text = cell.strip()
    if re.fullmatch(NOT_DETECTED, text):
        return 0.0, UNDETECTED
    if not (sign := re.match(SIGN, text)):
        return float(text), 0
    if math.isnan(limit := float(text[sign.end() :].removesuffix("%"))):
        raise ValueError(f"{cell!r} has no limit")
    return limit, BELOW if text[0] in "<\uff1c≤⩽≦" else ABOVE


def written(value: float, code: int) -> float | str:
    """Invert `parsed`."""
    if code == UNDETECTED:
        return "n.d."
    return f"{'<' if code < 0 else '>'}{value!r}".removesuffix(".0") if code else value


def with_limits(values: Floats, codes: Codes) -> Floats:
    """Return the values, with the least number that was read in place of each unstated limit.

    Values and codes may both have been negated.
    """
    unstated = np.abs(codes) == -UNDETECTED
    if not unstated.any():
        return values
    sign = codes[unstated][0] / UNDETECTED
    stated = sign * values[~unstated & (values != 0)]
    limit = stated.min() if len(stated) else 0.0
    limit = min(limit, _TRACE * stated.max()) if limit > 0 else limit
    return np.where(unstated, sign * limit, values)
