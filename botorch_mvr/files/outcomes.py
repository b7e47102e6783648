"""Outcomes as they are typed: ``yield: max, range 0 to 100`` or ``impurity: at most 0.5``."""

import re
from typing import Any

from ..runs.outcome import Outcome

_NUMBER = r"\s*([+-]?(?:inf|[\d.]+(?:e[+-]?\d+)?))\s*%?"
_PHRASES = {
    "goal": rf"(max|min)(?:imi[sz]e|imum)?|(?:near|close to|=){_NUMBER}",
    "at_least": rf"(?:at least|>=?|≥){_NUMBER}",
    "at_most": rf"(?:at most|<=?|≤){_NUMBER}",
    "range": rf"range{_NUMBER}\s*to{_NUMBER}",
    "known": "(known)",
    "record": "(record)(?:ed)?",
}
_GRAMMAR = 'max, min, "near 7", "at least 80", "at most 0.5", "range 0 to 100", known or record'


def read_outcome(text: str) -> Outcome:
    """Return the outcome of a name, a colon, and phrases between commas."""
    name, _, rest = text.rpartition(":")
    if not name.strip():
        raise ValueError(
            f'--outcome "{text}" needs a name and a colon, and then any of {_GRAMMAR}.'
        )
    parts: dict[str, Any] = {}
    for phrase in rest.split(","):
        tidy = " ".join(phrase.casefold().split())
        found = {part: m for part, form in _PHRASES.items() if (m := re.fullmatch(form, tidy))}
        if not found or found.keys() & parts:
            fault = "says the same twice" if found else f'has "{phrase.strip()}"'
            raise ValueError(f'--outcome "{text}" {fault}. Between commas it takes {_GRAMMAR}.')
        ((part, match),) = found.items()
        words = [
            word if word.isalpha() and word != "inf" else float(word)
            for word in match.groups()
            if word
        ]
        parts[part] = tuple(words) if part == "range" else words[0]
    parts.pop("record", None)
    parts["known"] = "known" in parts
    return Outcome(" ".join(name.split()), **parts)
