import tracemalloc
from zlib import crc32

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.signals.samples import Samples
from glocal.signals.sensors import MAX_SENSORS, SENSORS
from glocal.wire.lines import (
    MAX_LINE_BYTES,
    MAX_MG,
    LineReader,
    Readings,
    decode,
    diagnose,
    encode,
    encode_lines,
)

axes = st.tuples(*[st.integers(-MAX_MG, MAX_MG)] * 3)
rows = st.tuples(
    st.integers(0, 10**16 - 1), st.tuples(*[st.none() | axes] * 3), st.sampled_from([None, 0, 1, 2])
)
WORN = ("left_ankle", "right_ankle", "trunk")


def signed(body):
    return b"%b*%08X\n" % (body, crc32(body))


def obvious_line(row):
    counter_us, sensors, label = row
    named = [[name, *(values or [None] * 3)] for name, values in zip(WORN, sensors, strict=True)]
    fields = [counter_us, *(field for sensor in named for field in sensor), label]
    return signed(",".join(["G2", *("" if field is None else str(field) for field in fields)]).encode())


def obvious_readings(table):
    accel_mg = [[sensor or [np.nan] * 3 for sensor in sensors] for _, sensors, _ in table]
    return Readings(
        np.array([row[0] for row in table], np.int64),
        (np.reshape(accel_mg, (-1, 3, 3)) / 1000).astype(np.float32),
        np.array([-1 if row[2] is None else row[2] for row in table], np.int8),
        sensors=WORN,
    )


def assert_same(actual, expected):
    np.testing.assert_equal(vars(actual.with_sensors(WORN)), vars(expected))


@given(st.lists(rows))
def test_bulk_coding_agrees_with_coding_field_by_field(table):
    lines = [obvious_line(row) for row in table]
    assert encode_lines(obvious_readings(table)) == lines
    assert_same(decode(b"".join(lines)), obvious_readings(table))
    assert all(len(line) <= MAX_LINE_BYTES for line in lines)


@given(st.lists(rows | st.binary(max_size=300)), st.integers(1, 200))
def test_noise_and_cuts_lose_no_sound_line_and_add_none(pieces, size):
    stream = b"".join(piece if isinstance(piece, bytes) else obvious_line(piece) for piece in pieces) + b"\n"
    reader = LineReader()
    read = Readings.concatenate(reader.push(stream[at : at + size]) for at in range(0, len(stream), size))
    assert_same(read, obvious_readings([piece for piece in pieces if isinstance(piece, tuple)]))
    assert reader.lines + reader.garbled == stream.count(b"\n")


def test_no_changed_byte_or_missing_piece_gives_a_wrong_sample():
    line = signed(b"G2,1234567,ankle,-12,987,30,foot,,,,1")
    places = range(len(line))
    changed = [line[:at] + bytes([value]) + line[at + 1 :] for at in places for value in range(256)]
    cut = [line[:start] + line[stop:] for stop in places for start in range(stop)]
    survivors = encode_lines(decode(b"\n".join(changed + cut)))
    assert set(survivors) == {line}


def test_lines_of_format_1_give_the_sensors_that_they_have_values_for():
    read = decode(b"G1,1234567,-12,987,30,,,,1,-2,1003,*8AB26414\n")
    assert (read.sensors, read.counter_us, read.label) == (("ankle", "trunk"), [1234567], [-1])
    np.testing.assert_allclose(read.accel_g, [[[-0.012, 0.987, 0.03], [0.001, -0.002, 1.003]]])


def test_lines_may_change_their_sensors_and_their_format():
    bodies = [b"G2,1,trunk,1,1,1,ankle,2,2,2,", b"G2,2,left_foot,3,3,3,1", b"G1,3,4,4,4,,,,,,,0"]
    read = decode(b"".join(map(signed, bodies)))
    assert read.sensors == ("ankle", "left_foot", "trunk")
    nan = np.nan
    np.testing.assert_allclose(read.accel_g[..., 0] * 1000, [[2, nan, 1], [nan, 3, nan], [4, nan, nan]], 1e-6)


def test_the_longest_line_survives_any_cut():
    sensors = tuple(sorted(SENSORS, key=len)[-MAX_SENSORS:])
    accel_g = np.full((1, MAX_SENSORS, 3), -MAX_MG / 1000)
    (line,) = encode_lines(Readings(np.array([10**16 - 1]), accel_g, np.ones(1, np.int8), sensors=sensors))
    reader = LineReader()
    reader.push(line[:-1])
    assert reader.push(b"\r\n").sensors == sensors


def test_arduino_line_endings_and_unpadded_checksums_are_read():
    bodies = [b"G1,%d,1,2,3,,,,,,," % counter for counter in range(100)]
    assert min(map(crc32, bodies)) < 0x1000_0000
    data = b"".join(b"%b*%x\r\n" % (body, crc32(body)) for body in bodies)
    assert decode(data).counter_us.tolist() == list(range(100))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e9])
def test_an_axis_that_cannot_be_sent_blanks_only_its_sensor(value):
    accel_g = np.ones((1, 3, 3), np.float32)
    accel_g[0, 1, 2] = value
    read = decode(encode(Samples(np.zeros(1), accel_g, np.zeros(1, np.int8), sensors=WORN)))
    assert np.isnan(read.accel_g[0]).sum(axis=1).tolist() == [0, 3, 0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (signed(b"G3,1,1,2,3,,,,,,,"), "line format 3"),
        (signed(b"G2,1,1,2,3,,,,,,,"), "each sensor's name"),
        (signed(b"G2,1,shin,1,2,3,"), "'shin' is not a sensor"),
        (signed(b"G2,1,Left Ankle,1,2,3,"), "'Left Ankle' is not a sensor"),
        (signed(b"G2,1,ankle,1,2,3,ankle,1,2,3,"), "named twice"),
        (signed(b"G1,1,0.1,0.2,0.9,,,,,,,"), "whole mg"),
        (signed(b"G1,1,1,2,,,,,,,,"), "fields"),
        (signed(b"G1,1,1,2,3,,,,,,,2"), "label"),
        (b"G1,1,1,2,3,,,,,,,*0\n", f"checksum {crc32(b'G1,1,1,2,3,,,,,,,'):08X}"),
        (b"0.015,0.1,0.2,0.9\n", "glocal-sim replay"),
    ],
)
def test_a_refused_line_is_explained(line, cause):
    reader = LineReader()
    assert len(reader.push(line)) == 0
    assert cause in reader.problem


@given(st.binary())
def test_an_explanation_cannot_steer_the_terminal(noise):
    assert diagnose(b"\x1b[2J" + noise).isprintable()


def test_a_line_with_no_end_does_not_fill_memory():
    reader, piece = LineReader(), b"G1,1" * 16_384
    tracemalloc.start()
    for _ in range(200):
        reader.push(piece)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10 * len(piece)
    assert "not a sensor line" in reader.problem
    assert len(reader.push(signed(b"G1,1,1,2,3,,,,,,,"))) == 1
