import csv
import io

import pytest

from glocal.reports.spreadsheet import write_csv


def saved(cell):
    stream = io.StringIO()
    write_csv(stream, ["name", "n"], [[cell, 1]])
    _, row = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    return row[0]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\n=1"])
def test_formula_stays_text(text):
    assert saved(text) == "'" + text


@pytest.mark.parametrize(
    ("cell", "text"), [(-1.5, "-1.5"), ("-0.25", "-0.25"), (None, ""), ("a\r=1", "a\n=1")]
)
def test_other_cells_keep_their_value_and_their_row(cell, text):
    assert saved(cell) == text
