"""Each against the same on a grid of whole seconds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glocal.arrays import runs
from glocal.reports.envelope import Envelope
from glocal.signals.spans import joined, seconds_between

spans = st.lists(st.tuples(st.integers(0, 80), st.integers(1, 19)), max_size=8).map(
    lambda pairs: np.array(pairs, float).reshape(-1, 2).cumsum(axis=1)
)


def covered(spans):
    seconds = np.arange(100)[:, None]
    return ((seconds >= spans[:, 0]) & (seconds < spans[:, 1])).any(axis=1)


@given(spans, spans)
def test_joining_gives_the_union(one, other):
    np.testing.assert_array_equal(joined([one, other]), runs(covered(one) | covered(other)))


@given(spans, spans)
def test_the_time_in_each_period(these, periods):
    expected = [covered(these)[int(start) : int(end)].sum() for start, end in periods]
    np.testing.assert_allclose(seconds_between(joined([these]), *periods.T), expected, atol=1e-9)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=60), st.integers(1, 9))
def test_a_coarser_envelope_loses_no_peak(values, step):
    coarse = Envelope.of(np.arange(len(values), dtype=float), np.array(values)).coarsened(step)
    pieces = [values[start : start + step] for start in range(0, len(values), step)]
    assert (coarse.low.tolist(), coarse.high.tolist()) == (list(map(min, pieces)), list(map(max, pieces)))
