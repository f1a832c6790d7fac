import numpy as np
import pytest

from glocal.signals.samples import Samples
from glocal.wire.lines import COUNTER_WRAP_US, Readings
from glocal_edge.inputs.clock import Arrivals, DeviceClock
from glocal_edge.inputs.rate import LiveResampler, measure_rate_hz


def stamped(*arrivals):
    clock, times_s = DeviceClock(), []
    for arrived_s, counters in arrivals:
        size = len(counters)
        readings = Readings.unlabelled("ankle", np.array(counters), np.ones((size, 3)))
        times_s += clock.stamp(readings, arrived_s).time_s.tolist()
    return clock, times_s


def still(time_s):
    return Samples(
        time_s, np.ones((len(time_s), 1, 3), np.float32), np.zeros(len(time_s), np.int8), sensors=("ankle",)
    )


def pushed(resampler, time_s):
    return Samples.concatenate(resampler.push(still(time_s[at : at + 7])) for at in range(0, len(time_s), 7))


def test_late_delivery_does_not_bend_the_clock():
    assert stamped((0, [0]), (30, [10_000, 20_000]))[1] == [0, 0.01, 0.02]


def test_a_wrapping_counter_leaves_no_gap():
    clock, times_s = stamped((0, [COUNTER_WRAP_US - 4000, 6000]))
    assert np.diff(times_s) == pytest.approx(0.01)
    assert (clock.gaps, clock.restarts) == (0, 0)


def test_a_repeated_line_counts_once():
    assert stamped((0, [0, 0, 10_000]), (0, [10_000]))[1] == [0, 0.01]


@pytest.mark.parametrize(
    ("before_us", "after_us"),
    [(9_000_000, 0), (4_000_000_000, 0), (2_000_000, 3_000_000), (2_000_000, 62_000_000)],
    ids=["reboot", "reboot late in the counter's round", "reboot that looks like a step forward", "cable"],
)
def test_a_minute_without_the_sensor_is_a_minute_on_the_clock(before_us, after_us):
    _, times_s = stamped((100, [before_us]), (160, [after_us]))
    assert np.diff(times_s) == pytest.approx(60)


def test_an_instant_restart_is_still_a_gap():
    clock, times_s = stamped((0, [50_000, 0]))
    assert np.diff(times_s) > 0.1
    assert clock.restarts == 1


@pytest.mark.parametrize(
    ("speed", "steady"), [(1, True), (1.02, True), (0.5, False), (2, False), (100, False)]
)
def test_only_samples_that_come_in_real_time_are_steady(speed, steady):
    arrivals, random = Arrivals(), np.random.default_rng(0)
    for now_s in np.arange(100, 110, 0.1):
        arrivals.note((now_s - random.uniform(0, 0.05)) * speed, now_s)
        assert now_s < 103 or arrivals.is_steady(now_s) == steady
    assert not arrivals.is_steady(120)


def test_the_quickest_arrival_places_a_clock():
    arrivals = Arrivals()
    for time_s, delay_s in enumerate([0.3, 0.02, 0.9, 0.4]):
        arrivals.note(time_s, 100 + time_s + delay_s)
    assert arrivals.offset_s == pytest.approx(100.02)


@pytest.mark.parametrize("share", [0, 0.1])
def test_the_share_of_lost_samples_is_measured(share):
    random, resampler = np.random.default_rng(0), LiveResampler()
    time_s = (np.arange(3000) + random.uniform(0, 0.2, 3000)) / 100
    pushed(resampler, time_s[random.random(3000) >= share])
    assert resampler.lost_share == pytest.approx(share, abs=0.004 + share / 10)


def test_a_lost_packet_of_a_second_counts_and_an_outage_does_not():
    time_s, resampler = np.arange(0, 30, 1 / 52), LiveResampler()
    pushed(resampler, time_s[((time_s < 10) | (time_s > 11)) & ((time_s < 15) | (time_s > 25))])
    assert resampler.lost_share == pytest.approx(1 / 20, abs=0.01)


def test_a_coarse_counter_drops_and_a_gap_do_not_change_the_rate():
    time_s = np.floor(np.arange(300) / 64 * 1000) / 1000
    time_s = np.delete(time_s, [5, 20, 21, 50, 90, *range(120, 200)])
    assert measure_rate_hz(np.diff(time_s)) == pytest.approx(64, abs=0.1)


@pytest.mark.parametrize("rate_hz", [39, 40, 50, 64, 104, 1000, 5000])
def test_any_usable_rate_comes_out_at_64_hz_from_the_first_sample(rate_hz):
    out = pushed(LiveResampler(), np.arange(3 * rate_hz + 1) / rate_hz)
    np.testing.assert_allclose(out.time_s, np.arange(3 * 64 + 1) / 64)


@pytest.mark.parametrize("rate_hz", [2, 25, 64_000], ids=["crawling", "slow", "counter in ms"])
def test_an_unusable_rate_gives_no_samples_and_says_why(rate_hz):
    resampler = LiveResampler()
    assert len(pushed(resampler, np.arange(600) / rate_hz)) == 0
    assert f"gives {rate_hz} Hz" in resampler.problem


def test_a_sensor_that_slows_down_is_refused_until_it_recovers():
    time_s = np.concatenate([np.arange(0, 5, 1 / 100), np.arange(5, 10, 1 / 20), np.arange(10, 15, 1 / 200)])
    resampler = LiveResampler()
    out_s = pushed(resampler, time_s).time_s
    assert not ((out_s > 7.5) & (out_s < 9.5)).any()
    assert (np.diff(out_s) > 0).all()
    assert (out_s[-1], resampler.rate_hz) == pytest.approx((15, 200), abs=0.05)


def test_another_sensor_after_a_gap_is_filtered_at_its_own_rate():
    slow, fast = still(np.arange(0, 60, 1 / 64)), still(70 + np.arange(0, 5, 1 / 200))
    fast.accel_g[::2] = -1
    out = LiveResampler().push(Samples.concatenate([slow, fast]))
    assert np.abs(out.accel_g[out.time_s > 71]).max() < 0.05


@pytest.mark.parametrize("rate_hz", [40, 100])
def test_jitter_of_most_of_a_period_never_breaks_the_stream(rate_hz):
    ticks = np.arange(60 * rate_hz) + np.random.default_rng(0).uniform(0, 0.9, 60 * rate_hz)
    out = pushed(LiveResampler(), ticks / rate_hz)
    np.testing.assert_allclose(np.diff(out.time_s), 1 / 64)
