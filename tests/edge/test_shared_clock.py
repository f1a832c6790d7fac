"""Sources on one clock, in simulated time. Each sample holds the true time of its measuring."""

from dataclasses import dataclass

import numpy as np
import pytest

from glocal.signals.samples import RATE_HZ, Samples
from glocal_edge.inputs.clock import Arrivals
from glocal_edge.inputs.shared_clock import MAX_WAIT_S, TOLERANCE_S, WAIT_S, SharedClock

SENSORS = ("left_ankle", "right_ankle")
TICK_S = 0.05


@dataclass(frozen=True)
class Sender:
    origin_s: float = 0
    pace: float = 1
    batch_s: float = 0.125
    lost_s: tuple = (0, 0)
    delay_s: object = lambda true_s: 0.01
    step_s: float = 0
    """How far its clock leaps at 20 s."""

    def packets(self, sensor, length_s, random):
        own_s, arrived_s = np.arange(0, length_s * self.pace, 1 / RATE_HZ), 0
        for batch_s in np.array_split(own_s, round(length_s / self.batch_s)):
            true_s = batch_s / self.pace
            if not self.lost_s[0] <= true_s[-1] < self.lost_s[1]:
                arrived_s = max(arrived_s, true_s[-1] + self.delay_s(true_s[-1]) + random.uniform(0, 0.03))
                time_s = self.origin_s + batch_s + self.step_s * (true_s > 20)
                values = np.tile(true_s[:, None, None], 3).astype(np.float32)
                yield arrived_s, Samples(time_s, values, np.zeros(len(values), np.int8), sensors=(sensor,))


def joined(*senders, length_s=60):
    """The true times of each row's two samples, and how long after the first of them the row was given."""
    random, arrivals = np.random.default_rng(0), [Arrivals() for _ in senders]
    clock, parts, given_s = SharedClock(arrivals), [], []
    events = [
        (*packet, at)
        for at, each in enumerate(senders)
        for packet in each.packets(SENSORS[at], length_s, random)
    ]
    events += [(now_s, None, 0) for now_s in np.arange(0, length_s, TICK_S)]
    for now_s, samples, at in sorted(events, key=lambda event: event[0]):
        if samples:
            arrivals[at].note(samples.time_s[-1], now_s)
            clock.push(at, samples, senders[at].batch_s, now_s)
        until_s = min((clock.reached_s[each] for each in clock.awaited(now_s)), default=max(clock.reached_s))
        parts.append(clock.take(until_s, SENSORS))
        given_s += [now_s] * len(parts[-1])
    rows = Samples.concatenate(parts)
    np.testing.assert_allclose(np.diff(rows.time_s), 1 / RATE_HZ)
    first_s, second_s = rows.accel_g[:, :, 0].T
    settled = (first_s > 5) & (first_s < length_s - 2)
    assert settled[np.argmax(settled) : np.flatnonzero(settled)[-1]].all(), "the first sensor was broken"
    return first_s[settled], second_s[settled], (given_s - first_s)[settled]


def test_clocks_that_agree_are_left_as_they_are():
    first_s, second_s, _ = joined(Sender(), Sender(delay_s=lambda _: 0.05))
    np.testing.assert_array_equal(first_s, second_s)


@pytest.mark.parametrize("pace", [1, 1.01, 0.99])
def test_a_clock_that_is_days_off_and_drifts_stays_in_step_and_unbroken(pace):
    first_s, second_s, _ = joined(
        Sender(pace=2 - pace), Sender(origin_s=-3e5 + 0.007, pace=pace), length_s=90
    )
    assert np.abs(first_s - second_s).max() < 2 * TOLERANCE_S + 0.1 * (pace != 1)
    assert np.diff(second_s).max() < 2.1 / RATE_HZ


@pytest.mark.parametrize(
    "fault",
    [
        {"lost_s": (20, 30)},
        {"lost_s": (0, 30), "origin_s": 500},
        {"delay_s": lambda true_s: 30 - true_s if 20 < true_s < 30 else 0},
        {"lost_s": (0, 1.3), "origin_s": -1.25},
        {"step_s": 3600},
    ],
    ids=["lost", "starts late", "stalls and catches up", "counts from 0 a little later", "clock leaps"],
)
def test_a_source_in_trouble_holds_up_the_other_only_briefly_and_rejoins(fault):
    first_s, second_s, waited_s = joined(Sender(), Sender(**fault))
    assert waited_s.max() < WAIT_S + 0.125 + 2 * TICK_S
    assert waited_s[(first_s > 22) & (first_s < 29)].max() < WAIT_S
    assert np.abs(first_s - second_s)[first_s > 35].max() < 0.3
    assert np.nanmax(np.abs(first_s - second_s)) < 0.3


def test_a_source_that_stays_seconds_behind_rejoins_without_holding_up_the_other():
    first_s, second_s, waited_s = joined(Sender(), Sender(delay_s=lambda true_s: 3 * (true_s > 20)))
    assert waited_s.max() < WAIT_S + 0.125 + 2 * TICK_S
    assert np.isfinite(second_s[first_s > 30]).all()


def test_a_source_that_is_moved_back_has_a_gap_and_no_splice():
    _, second_s, _ = joined(
        Sender(), Sender(delay_s=lambda true_s: max(min(1.5, 21.5 - true_s), 0), origin_s=9)
    )
    assert np.nanmax(np.diff(second_s)) < 2.1 / RATE_HZ
    assert np.isnan(second_s).any()


def test_a_source_that_sends_once_a_second_is_waited_for():
    first_s, second_s, waited_s = joined(Sender(), Sender(batch_s=1, origin_s=77))
    assert np.abs(first_s - second_s).max() < 2 * TOLERANCE_S
    assert waited_s.max() < MAX_WAIT_S
