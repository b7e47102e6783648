"""Timing, peak memory and table rows for the benchmarks."""

import multiprocessing
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_time(work, repeats):
    """Return the median time of some runs, and the last result."""
    runs = [timed(work) for _ in range(repeats)]
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1]


def with_peak_memory(work):
    """Return the time, the peak MiB taken (on Linux; mapped files aside), and the result."""

    def mebibytes():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024

    def watch():
        while not finished.wait(0.005):
            seen.append(mebibytes())

    seen, finished = [mebibytes()], threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    seconds, result = timed(work)
    finished.set()
    return seconds, max(seen) - seen[0], result


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def header(*names):
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def mean_and_error(values):
    values = list(values)
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values) / len(values) ** 0.5:.3f}"
