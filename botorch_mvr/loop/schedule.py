"""How a budget is split into rounds."""

import math

import numpy as np

from .. import checks

_DEFAULT_ROUNDS = 4


def even_rounds(budget: int, batch_size: int | None, rounds: int | None) -> list[int]:
    """Return the size of each round: full batches and a remainder, or near-equal rounds."""
    if rounds is not None and checks.count("rounds", rounds) > budget:
        raise ValueError(f"A budget of {budget} runs cannot fill {rounds} rounds.")
    if batch_size is None:
        rounds = rounds or min(_DEFAULT_ROUNDS, budget)
        return [budget // rounds + (i < budget % rounds) for i in range(rounds)]
    batch_size = checks.count("batch_size", batch_size)
    sizes = [min(batch_size, budget - spent) for spent in range(0, budget, batch_size)]
    if rounds not in (None, len(sizes)):
        raise ValueError(
            f"A budget of {budget} in batches of {batch_size} makes {len(sizes)} rounds, not "
            f"{rounds}. Give only one of batch_size and rounds."
        )
    return sizes


def growing_rounds(budget: int, rounds: int | None) -> list[int]:
    """Return the sizes of Li and Scarlett's schedules: unlimited, or for a number of rounds."""
    sizes: list[int] = []
    if rounds is None:
        while sum(sizes) < budget:
            size = math.isqrt(budget * (sizes[-1] if sizes else 1) - 1) + 1
            sizes.append(min(size, budget - sum(sizes)))
        return sizes
    count = len(even_rounds(budget, None, rounds))
    shares = float(budget) ** ((1 - 0.5 ** np.arange(1, count + 1)) / (1 - 0.5**count))
    for share in shares[:-1] / shares.sum():
        room = budget - sum(sizes) - (count - 1 - len(sizes))  # Each later round needs a run.
        sizes.append(min(max(1, int(budget * share)), room))
    return [*sizes, budget - sum(sizes)]


def extended(sizes: list[int], opened: int, more: int, batch_size: int | None) -> list[int]:
    """Return the rounds with ``more`` runs added; those already opened stay as they are."""
    if batch_size is None:
        return sizes + even_rounds(more, None, math.ceil(more / max(sizes)))
    return sizes[:opened] + even_rounds(sum(sizes[opened:]) + more, batch_size, None)
