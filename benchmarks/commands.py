"""The time of each command, as a whole process, in a campaign of 4 plates of 96 on GB1."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import pandas as pd

import botorch_mvr

from .harness import header, median_time, row, timed

# Timed from inside, so that the import is that of the same process.
WRAPPER = """
import atexit, sys, time
if sys.argv.pop(1) == "model":
    import torch, botorch
start = time.perf_counter()
atexit.register(lambda: print(time.perf_counter() - start, "torch" in sys.modules))
from botorch_mvr.cli import app
app()
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the real tables")
    table = parser.parse_args().data.absolute() / "gb1.csv.gz"
    compileall.compile_dir(Path(botorch_mvr.__file__).parent, quiet=1)  # As installing does.
    truth, times = pd.read_csv(table)["fitness"], defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:

        def run(kind, name, *options):
            command = [sys.executable, "-c", WRAPPER, kind, name, "c.db", *map(str, options)]
            whole, done = timed(
                lambda: subprocess.run(
                    command, cwd=folder, capture_output=True, text=True, check=True
                )
            )
            beyond, imported = done.stdout.split()[-2:]
            times[name].append((whole, float(beyond), imported))

        run("plain", "init", "--candidates", table, "--target", "fitness", "--budget", 384)
        for number in range(4):
            path = Path(folder, f"{number}.xlsx")
            run("model", "ask", "--out", path)
            plate = pd.read_excel(path, keep_default_na=False)
            plate.assign(fitness=truth[plate["candidate"]].to_numpy()).to_excel(path, index=False)
            run("plain", "tell", path)
            run("model", "status")
        run("model", "plot", "--out", "r.html")
    header("Command", "Slowest run", "Beyond importing torch and BoTorch", "Imports them")
    for name, runs in times.items():
        whole, beyond, imported = map(max, zip(*runs, strict=True))
        row(f"`{name}`", f"{whole:.1f} s", f"{beyond:.1f} s", "yes" if imported == "True" else "no")
    command = [Path(sys.executable).with_name("botorch-mvr"), "--help"]
    seconds, _ = median_time(lambda: subprocess.run(command, capture_output=True, check=True), 5)
    row("`--help`", f"{seconds:.2f} s", "", "no")


if __name__ == "__main__":
    main()
