"""The greedy loop and low-rank algebra, on tensors and callables.

Symbols used throughout:

- ``M`` candidates in a pool, ``n`` observations, ``m`` inducing points, ``q`` picks.
- *features*: points as a kernel's ``embed`` returns them, one row for each point.
- *anchors*: the points that a posterior has been conditioned on, as features.
- ``noise``: a variance, never a standard deviation.

Arithmetic is float64 on the input's device. Scores and row numbers are NumPy arrays.
"""
