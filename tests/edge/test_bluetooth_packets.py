"""Each maker's packets, written out by hand from its specification, and against the simulated devices."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from glocal.wire.lines import Readings
from glocal_edge.inputs.bluetooth import polar
from glocal_edge.inputs.bluetooth.dot import Dot
from glocal_edge.inputs.bluetooth.movesense import Movesense
from glocal_edge.inputs.bluetooth.protocol import PacketClock, RefusedError
from glocal_edge.inputs.bluetooth.uart import Uart
from glocal_sim.wearable.gatt import PolarVeritySense

ONE_G = "0ae81c41"  # 9.80665 as a little-endian float


def test_a_movesense_packet_is_timed_by_its_first_sample():
    packet = bytes.fromhex(f"0229 e8030000 {ONE_G} 00000000 00000000 00000000 00000000 {ONE_G}")
    readings = Movesense(None, "trunk").decode([packet])
    assert readings.counter_us.tolist() == [1_000_000, 1_009_615]
    np.testing.assert_allclose(readings.accel_g[:, 0], [[1, 0, 0], [0, 0, 1]])


def test_a_dot_packet_holds_acceleration_before_angular_velocity():
    readings = Dot(None, "trunk").decode(
        [bytes.fromhex(f"ffffffff 00000000 {ONE_G} 00000000 {ONE_G * 3}") + bytes(12)]
    )
    assert (readings.counter_us.tolist(), readings.accel_g.tolist()) == ([2**32 - 1], [[[0, 1, 0]]])


@pytest.mark.parametrize(
    ("frame_type", "content", "factor", "mg"),
    [
        (0, "01 ff 80", 1, [[1, -1, -128]]),
        (1, "e803 18fc 0080", 1, [[1000, -1000, -32768]]),
        (2, "e80300 18fcff 000001", 1, [[1000, -1000, 65536]]),
        # Two samples of 4-bit differences: (1, -1, 7) and (-8, 0, 2).
        (0x81, "e803 0000 ffff 04 02 f1 87 20", 2, [[2000, 0, -2], [2002, -2, 12], [1986, -2, 16]]),
        (0x80, "0010 0000 00f0 00 01", 1 / 4096, [[1000, 0, -1000]] * 2),
    ],
)
def test_each_polar_frame_type(frame_type, content, factor, mg):
    assert polar.frame_mg(frame_type, bytes.fromhex(content), factor).tolist() == mg


@given(arrays(np.int16, st.tuples(st.integers(1, 48), st.just(3))))
def test_polars_compression_is_undone_exactly(counts):
    (packet,) = PolarVeritySense(80).pack(
        Readings.unlabelled("trunk", np.arange(len(counts)), counts / 4096)
    )[1]
    np.testing.assert_array_equal(polar.frame_mg(packet[9], packet[10:], 1) / 1000, counts)


def test_polars_settings_are_chosen_among_those_offered():
    offered = polar.parse_settings(bytes.fromhex("0004 1900 3200 6400 c800 0101 1000 0203 0200 0400 0800"))
    assert polar.choose_settings(offered) == {0: 200, 1: 16, 2: 8}
    with pytest.raises(RefusedError, match="no rate"):
        polar.choose_settings({0: [25]})


@pytest.mark.parametrize("stamps_last", [False, True])
def test_a_rate_that_is_off_a_lost_packet_and_a_wrap_leave_every_sample_at_its_time(stamps_last):
    true_us = np.delete(2**32 - 10**6 + np.arange(360).reshape(10, 36) * 1e6 / 104, 5, axis=0)
    stamps_us = np.rint(true_us[:, -1 if stamps_last else 0]).astype(int).tolist()
    counter_us = PacketClock(100, stamps_last=stamps_last).counters_us(stamps_us, [36] * 9)
    np.testing.assert_allclose(counter_us[36:], true_us.ravel()[36:] % 2**32, atol=2)


def test_timestamps_in_whole_milliseconds_add_little_jitter():
    true_us = 777 + np.arange(8000) * 1e6 / 106.3
    clock = PacketClock(104, stamps_last=False, resolution_us=1000)
    counter_us = clock.counters_us((true_us[::8] // 1000 * 1000).astype(int).tolist(), [8] * 1000)
    assert np.abs(counter_us - true_us)[1000:].max() < 150


@pytest.mark.parametrize("kind", [Movesense, Dot, polar.Polar, Uart])
@given(
    st.lists(st.binary(max_size=60) | st.binary(min_size=30, max_size=30)),
    st.sampled_from([0, 1, 2, 0x80, 0x81]),
)
def test_no_packet_breaks_a_decoder(kind, packets, frame_type):
    protocol = kind(None, "trunk")
    if kind is polar.Polar:
        protocol._factor, protocol._clock = 1, PacketClock(52, stamps_last=True)
        packets += [struct.pack("<BQB", 2, 2**64 - 1, frame_type) + packet for packet in packets]
    readings = protocol.decode(packets)
    assert len(readings.counter_us) == len(readings.accel_g)
    assert not np.isinf(readings.accel_g).any()
