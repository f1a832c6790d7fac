import gzip
import re
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.recordings import open_recording
from glocal.signals.samples import UNKNOWN
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.exports import daphnet_text, plain, read, save


def as_text(rows):
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def own_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("own") / "a.csv"
    write_recording(path, synthetic_wearer(3, 0.5))
    return path.read_text()


def read_text(folder, text):
    (path := folder / "P1_a.csv").write_bytes(text.encode())
    return read(path)[1]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


RESAVED = {
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "blank rows": lambda text: text.replace("\n", "\n\n  \n", 3) + ",,,,,,,,,,\n" * 300,
    "titles": lambda text: "sep=,\nVisit 3, left side\n\n" + text,
    "capitals": str.upper,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", ", "),
    "typographic minus": lambda text: text.replace("-", "\u2212"),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(",", '","').replace(".", ",") + '"'),
    "last cell empty": each_line(lambda line: line + ","),
    "columns reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
}


@pytest.mark.parametrize("way", RESAVED)
def test_saving_it_another_way_changes_nothing(tmp_path, own_text, way):
    expected, found = read_text(tmp_path, own_text), read_text(tmp_path, RESAVED[way](own_text))
    for name, column in vars(expected).items():
        np.testing.assert_array_equal(getattr(found, name), column)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unicode_text_from_a_spreadsheet_is_read(tmp_path, own_text, encoding):
    (tmp_path / "wide.txt").write_text("\ufeff" + own_text.replace(",", "\t"), encoding)
    np.testing.assert_array_equal(
        read(tmp_path / "wide.txt")[1].accel_g, read_text(tmp_path, own_text).accel_g
    )


@pytest.mark.parametrize("rows_before", [0, 1000])
@pytest.mark.parametrize("blank", ["\n", ",,,,,,,,,,\n"])
def test_endless_blank_lines_are_refused_without_reading_them_all(tmp_path, own_text, rows_before, blank):
    start = gzip.compress("".join(own_text.splitlines(keepends=True)[:rows_before]).encode())
    megabyte = gzip.compress(blank.encode() * ((1 << 20) // len(blank)))
    # A reader that went on to the end would complain of the damage there instead.
    (tmp_path / "a.csv.gz").write_bytes(start + megabyte * 40 + b"damage")
    with pytest.raises(InputError, match=r"blank lines|is empty|not a recording"):
        read(tmp_path / "a.csv.gz")


def test_empty_cells_are_missing_and_unknown_from_the_first_row(tmp_path):
    samples = synthetic_wearer(3, 1)
    accel_g, label = samples.accel_g.copy(), samples.label.copy()
    accel_g[:2000], accel_g[3000:, 1], label[:2500] = np.nan, np.nan, UNKNOWN
    write_recording(tmp_path / "a.csv", replace(samples, accel_g=accel_g, label=label))
    found = read(tmp_path / "a.csv")[1]
    np.testing.assert_allclose(found.accel_g, accel_g, atol=6e-5)
    np.testing.assert_array_equal(found.label, label)


@pytest.mark.parametrize("line", [2, 3, 1500])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda cells: cells[:4], "4 of 11 columns"),
        (lambda cells: cells + cells, "22 of 11 columns"),
        (lambda cells: ["", *cells[1:]], "not a time"),
        (lambda cells: ["n/a", *cells[1:]], "not a time"),
        (lambda cells: [cells[0], "inf", *cells[2:]], "not an acceleration"),
        (lambda cells: [cells[0], "#REF!", *cells[2:]], "not an acceleration"),
        (lambda cells: [*cells[:-1], "2"], "not a label"),
    ],
)
def test_damaged_row_is_named(tmp_path, own_text, line, damage, message):
    rows = [row.split(",") for row in own_text.splitlines()]
    rows[line - 1] = damage(rows[line - 1])
    with pytest.raises(InputError, match=rf"line {line}\b.*{message}"):
        read_text(tmp_path, as_text(rows))


def test_comma_for_thousands_is_not_taken_for_a_point(tmp_path):
    path = save(
        tmp_path / "a.tsv", "t\tx\ty\tz", lambda t, *a: f"{t}" + "".join(f"\t{1e3 * v:,.0f}" for v in a)
    )
    with pytest.raises(InputError, match=r"'-?1,\d{3}' is not an acceleration"):
        read(path, sensor="trunk")


@pytest.mark.parametrize(
    "row",
    [
        plain,
        lambda t, x, y, z: f"{t},{x},{y},{z}",
        lambda t, *a: f"{t}" + ",%d" * 3 % tuple(np.array(a) * 1e3),
    ],
)
def test_file_cut_anywhere_in_its_last_line_never_gives_a_wrong_value(tmp_path, caplog, row):
    path = save(tmp_path / "a.csv", "t,x,y,z", row, seconds=5)
    whole, text = read(path, sensor="trunk")[1], path.read_text()
    for end in range(text.rindex("\n", 0, -1) + 2, len(text)):
        (cut := tmp_path / f"{end}.csv").write_text(text[:end])
        caplog.clear()
        with suppress(InputError):
            samples = read(cut, sensor="trunk")[1]
            np.testing.assert_array_equal(samples.accel_g, whole.accel_g[: len(samples)])
            assert len(caplog.records) == len(whole) - len(samples)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"time_s,ankle_x_g,ankle_y_g,ankle_z_g\n", "no rows"),
        (b"Dear all,\nthe data is attached.\n", "not a recording"),
        (np.random.default_rng(0).bytes(5000), "not UTF-8 text"),
        ("t,x,y,z\n0,0,0,1\n".encode("utf-16-le"), "not UTF-8 text"),
        (b"1," * 100_000, "a line of over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_file_gives_one_message_that_names_it(tmp_path, content, message):
    path = tmp_path / "a.csv"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"{re.escape(str(path))}.*{message}"):
        read(path)


@settings(max_examples=300)
@given(data=st.data())
def test_no_damage_gives_a_traceback(tmp_path_factory, own_text, data):
    dated = "".join(f"2024-01-02 10:00:00.{row:02},0.1,0.9,0.{row}\n" for row in range(20))
    text = data.draw(st.sampled_from([own_text[:900], daphnet_text(minutes=0.005), dated]))
    for _ in range(data.draw(st.integers(1, 4))):
        start, length = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 5, 900]))
        text = text[:start] + data.draw(st.text('09.,; \n"-:ex\0', max_size=3)) + text[start + length :]
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_text(text)
    with suppress(InputError):
        samples = read(path, sensor="trunk")[1]
        assert np.isfinite(samples.time_s).all()
        assert not np.isinf(samples.accel_g).any()


def test_memory_does_not_grow_with_length(tmp_path):
    def peak_bytes(repeats):
        (path := tmp_path / "S01R01.txt").write_text(daphnet_text(minutes=5) * repeats)
        chunks = open_recording(path).chunks()
        rows = len(next(chunks))
        tracemalloc.start()
        rows += sum(map(len, chunks))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert rows == repeats * 5 * 60 * 64
        return peak

    assert peak_bytes(30) < 1.1 * peak_bytes(3)
