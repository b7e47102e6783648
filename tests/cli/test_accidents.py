"""Real processes that are killed, race each other, or run out of disk."""

from pathlib import Path

import pytest

from botorch_mvr import Campaign
from tests.cli import ok, spawn

pytestmark = pytest.mark.usefixtures("lab")

# A one-page cache makes SQLite write into the file long before it commits.
KILL = """
import itertools, os, sqlite3
connect, seen = sqlite3.connect, itertools.count()
def fatal(*arguments, **options):
    database = connect(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")
    database.execute("PRAGMA cache_spill = 1")
    database.set_trace_callback(
        lambda sql: sql.startswith({!r}) and next(seen) == {} and os.kill(os.getpid(), 9)
    )
    return database
sqlite3.connect = fatal
"""


def plate(*runs):
    path = Path(f"from{runs[0]}.csv")
    path.write_text("run_id,yield\n" + "".join(f"{run},{run}.5\n" for run in runs))
    return path


def results():
    return Campaign.load("c.db").history["yield"].dropna().tolist()


@pytest.mark.parametrize(
    "moment", [("INSERT INTO runs", 6), ("INSERT INTO parts", 2), ("COMMIT", 0)]
)
def test_a_killed_writer_loses_nothing_that_was_acknowledged(moment):
    ok("tell", "c.db", plate(0, 1))
    process = spawn("tell", "c.db", plate(2, 3), before=KILL.format(*moment))
    assert (process.communicate()[1], process.returncode) == ("", -9)
    assert results() == [0.5, 1.5]
    ok("tell", "c.db", plate(2, 3))
    assert results() == [0.5, 1.5, 2.5, 3.5]


def test_a_killed_init_can_be_run_again():
    command = "init", "d.db", "--candidates", "t.csv", "--target", "y", "--budget", 8
    process = spawn(*command, before=KILL.format("COMMIT", 0))
    process.communicate()
    assert process.returncode == -9
    ok(*command)
    assert Campaign.load("d.db").loop.budget == 8


def test_racing_writers_all_get_their_results_in():
    slow = (
        "import time, botorch_mvr.tables as t; tell = t.Campaign.tell\n"
        "t.Campaign.tell = lambda *a, **k: (time.sleep(0.4), tell(*a, **k))[1]"
    )
    processes = [spawn("tell", "c.db", plate(run), before=slow) for run in range(4)]
    assert all("1 new result " in process.communicate()[1] for process in processes)
    assert results() == [0.5, 1.5, 2.5, 3.5]


@pytest.mark.parametrize("room", [100, 9000])
def test_a_full_disk_is_a_message_and_loses_nothing(room):
    ok("tell", "c.db", plate(0))
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    process = spawn("tell", "c.db", plate(1), before=full)
    assert process.communicate()[1].startswith("Error: c.db could not be used")
    assert results() == [0.5]


CHANGES = [
    ("exclude", "c.db", "--where", "T > 80"),
    ("cancel", "c.db", 11),
    ("extend", "c.db", "ligand=new"),
    ("outcome", "c.db", "yield: max, range 0 to 100"),
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_is_killed_is_not_made_and_loses_nothing(change):
    ok("tell", "c.db", plate(0, 1))
    process = spawn(*change, before=KILL.format("COMMIT", 0))
    assert (process.communicate()[1], process.returncode) == ("", -9)
    assert (results(), len(Campaign.load("c.db").changes)) == ([0.5, 1.5], 0)
    ok(*change)
    assert (results(), len(Campaign.load("c.db").changes)) == ([0.5, 1.5], 1)


def test_changes_that_race_with_results_all_get_in():
    slow = (
        "import time, botorch_mvr.tables.store as s; write = s.File.write\n"
        "s.File.write = lambda *a: (time.sleep(0.3), write(*a))[1]"
    )
    tells = [("tell", "c.db", plate(run)) for run in range(2)]
    processes = [spawn(*command, before=slow) for command in (*CHANGES, *tells)]
    assert [(p.communicate(), p.returncode)[1] for p in processes] == [0] * 6
    assert (results(), len(Campaign.load("c.db").changes)) == ([0.5, 1.5], 4)
