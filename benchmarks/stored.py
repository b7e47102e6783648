"""The rivals' results, kept because they take hours to make."""

from importlib.metadata import version
from pathlib import Path

import pandas as pd

FILE = Path(__file__).with_name("rivals.csv")
FIRST_SEED = 1000  # Tuning uses lower ones.
# The regrets of the best prediction overall, the best among the measured, and the best reading.
ANSWERS = ["overall", "measured", "reading"]
COLUMNS = ["problem", "rival", "seed", "cumulative", *ANSWERS, "seconds", "versions"]
PACKAGES = {"baybe": ["baybe", "botorch"], "ax": ["ax-platform", "botorch"], "random": ["numpy"]}
PACKAGES |= {"baybe_mordred": PACKAGES["baybe"], "extra_trees": ["scikit-learn"]}


def read():
    return pd.read_csv(FILE) if FILE.exists() else pd.DataFrame(columns=COLUMNS)


def missing(problem, rivals, seed):
    known = read()
    done = known["rival"][(known["problem"] == problem) & (known["seed"] == seed)]
    return [rival for rival in rivals if rival not in set(done)]


def add(problem, rival, seed, *numbers):
    versions = " ".join(f"{name}=={version(name)}" for name in PACKAGES.get(rival, ["botorch"]))
    line = pd.DataFrame([[problem, rival, seed, *numbers, versions]], columns=COLUMNS)
    line.to_csv(FILE, mode="a", header=not FILE.exists(), index=False, float_format="%.4g")
