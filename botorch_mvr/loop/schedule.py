"""How a budget is split into rounds."""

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
