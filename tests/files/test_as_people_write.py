"""A known table, written in the ways that people do, reads as that table or is refused."""

import csv
import io
import random
from collections import Counter

import openpyxl
import pytest
import xlsxwriter

from botorch_mvr.files.results import read_measured

IDS = ["007", "7", "1E3", "1.1", "1.10", "12"]
NOTES = ["", "", "", "cloudy", '5" tube', '"wet', '"', "dark, then\nclear", "a; b"]
TITLES = [[], [], [["Screen 4"], []], [["Objective", "yield"]], [["Date", "2024"], ["By", "AB"]]]


def known_table(rng):
    ids = rng.sample(IDS, rng.randint(2, 4))
    masses = rng.sample([0.25, 2.5, 85, 980, 1234, 1500], rng.randint(2, 4))
    return [[i, mass, round(rng.uniform(1, 99), 1)] for i in ids for mass in masses]


def laid_out(table, rng):
    """Return rows of cells, and whether a reader may rightly refuse them."""
    rows, doubtful = [["clone_id", "mass", "yield"], *map(list, table)], False
    if rng.random() < 0.5:
        place, notes = rng.randrange(4), ["notes", *rng.choices(NOTES, k=len(table))]
        rows = [[*r[:place], n, *r[place:]] for r, n in zip(rows, notes, strict=True)]
    if rng.random() < 0.1:
        units = {"mass": "mg", "yield": "%"}
        rows, doubtful = [rows[0], [units.get(name, "") for name in rows[0]], *rows[1:]], True
    if rng.random() < 0.15:
        sums = {"clone_id": rng.choice(["Total", "TOTAL:", "Average"]), "mass": 5, "yield": 235}
        rows, doubtful = [*rows, [sums.get(name, "") for name in rows[0]]], True
    if rng.random() < 0.05:
        rows, doubtful = rows[1:], True
    return [*rng.choice(TITLES), *rows], doubtful


def as_csv(rows, rng):
    (delimiter, mark), groups = rng.choice([",.", ";,", "\t.", "\t,", ";."]), rng.random() < 0.3

    def shown(cell):
        if isinstance(cell, str):
            return cell
        text = f"{cell:,g}" if groups else f"{cell:g}"
        return text.translate(str.maketrans(",.", ".,")) if mark == "," else text

    cells, by_hand, text = [list(map(shown, r)) for r in rows], rng.random() < 0.3, io.StringIO()
    if by_hand:  # Quotation marks are typed as they come.
        for row in cells:
            quoted = (f'"{c}"' if delimiter in c or "\n" in c else c for c in row)
            print(*quoted, sep=delimiter, file=text)
    else:
        csv.writer(text, delimiter=delimiter).writerows(cells)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), groups or by_hand


def as_workbook(rows, rng):
    data, how = io.BytesIO(), rng.choice(["values", "values", "computed", "zeros", "openpyxl"])
    if how == "openpyxl":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([f"={c}" if isinstance(c, float) else c for c in row])
        book.save(data)
        return data.getvalue(), True
    with xlsxwriter.Workbook(data) as book:
        page = book.add_worksheet()
        for r, row in enumerate(rows):
            for c, cell in enumerate(row):
                if isinstance(cell, float) and how != "values":
                    page.write_formula(r, c, f"={cell}", value=cell * (how == "computed"))
                else:
                    page.write(r, c, cell)
    return data.getvalue(), how == "zeros"


@pytest.mark.parametrize("seed", range(3))
def test_a_file_gives_its_table_or_a_refusal_and_a_plain_one_is_never_refused(tmp_path, seed):
    verdicts = Counter()
    for case in range(100 * seed, 100 * seed + 100):
        rng = random.Random(case)
        table, (name, write) = (
            known_table(rng),
            rng.choice([("t.csv", as_csv)] * 2 + [("t.xlsx", as_workbook)]),
        )
        rows, doubtful = laid_out(table, rng)
        data, ambiguous = write(rows, rng)
        (tmp_path / name).write_bytes(data)
        try:
            read = read_measured(tmp_path / name, "yield").space.to_numpy().tolist()
        except ValueError as error:
            read = str(error)
        if isinstance(read, str):
            assert name in read
            assert doubtful or ambiguous, (case, rows, read)
        else:
            assert read == table, (case, rows)
        verdicts[type(read)] += 1
    assert verdicts[list] > 40
    assert verdicts[str] > 10
