"""Ways in which real readings go wrong. Each maps a plate's clean readings to what is recorded.

A fault is made for one campaign, from its table and a random generator.
"""

import numpy as np


def clean(table, rng):
    return lambda y, rows, plate: y


def typos(table, rng, factors=(10, 0.1)):
    """One reading in fifty has its decimal point misplaced."""
    return lambda y, rows, plate: np.where(
        rng.random(len(y)) < 0.02, y * rng.choice(factors, len(y)), y
    )


def large_typos(table, rng):
    return typos(table, rng, (10,))


def penalties(table, rng):
    """A sixth of the space, by one column and away from the best, gives a huge penalty."""
    column = table.candidates.iloc[:, rng.integers(table.candidates.shape[1])]
    codes = column.factorize(sort=True)[0] / column.nunique()
    places = np.stack([codes, 1 - codes])
    places = places[places[:, table.truth.argmax()].argmin()]
    bad = places > max(np.quantile(places, 5 / 6) - 1e-9, places[table.truth.argmax()])
    bad &= bad.mean() < 0.4
    penalty = table.truth.min() - 1000 * np.ptp(table.truth)
    return lambda y, rows, plate: np.where(bad[rows], penalty, y)


def offsets(table, rng):
    """Each plate has an offset whose standard deviation is half the outcome's."""
    return lambda y, rows, plate: y + 0.5 * table.truth.std() * rng.normal()


def one_slip(table, rng):
    """The best reading of the second plate is ten times too large."""
    return lambda y, rows, plate: np.where((plate == 1) & (y == y.max()), 10 * y, y)


def fractions(table, rng):
    """The last of four plates is in fractions."""
    return lambda y, rows, plate: y / (100 if plate == 3 else 1)


def falling(table, rng):
    """Each plate reads 6 lower than the last."""
    return lambda y, rows, plate: y - 6 * (plate - 1.5)


def one_plate_high(table, rng):
    return lambda y, rows, plate: y * (1.1 if plate == 2 else 1)


def first_plate_dead(table, rng):
    return lambda y, rows, plate: y * bool(plate)


def limits(table, rng):
    """The lowest third and the highest hundredth are reported as limits."""
    low, high = np.quantile(table.truth, [1 / 3, 0.99])
    return lambda y, rows, plate: [
        f"<{low}" if v < low else f">{high}" if v > high else v for v in y
    ]


FAULTS = {fault.__name__: fault for fault in (typos, large_typos, penalties, offsets)}
