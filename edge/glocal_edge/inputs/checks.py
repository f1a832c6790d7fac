"""What `doctor` says of the live sensors."""

import time
from itertools import compress
from typing import Literal

from glocal.features.stream import FeatureStream
from glocal.features.windows import HOPS_PER_WINDOW, WINDOW_S
from glocal.methods import DEFAULT
from glocal.signals.sensors import Sensors
from glocal_edge.inputs.health import InputHealth
from glocal_edge.inputs.live import open_input
from glocal_edge.inputs.settings import InputSettings

LISTEN_S = 10.0
WIRELESS_LISTEN_S = 30.0
MAX_GARBLED_SHARE = 0.05


def listen(settings: InputSettings) -> tuple[InputHealth, Sensors]:
    """The input's health and the sensors that work, once that is clear."""
    wireless = any(address.startswith(("ble:", "http:")) for _, address in settings.named_sources())
    deadline_s = time.monotonic() + (WIRELESS_LISTEN_S if wireless else LISTEN_S)
    stream, hops = FeatureStream(DEFAULT), 0
    working: Sensors = ()
    with open_input(settings) as sensors:
        while hops < 1.5 * HOPS_PER_WINDOW and time.monotonic() < deadline_s:
            try:
                windows = stream.push(sensors.read(0.5))
            except EOFError:
                break
            if len(windows):
                working = tuple(compress(windows.sensors, windows.working[-1]))
                hops += len(windows) * all(each.heard for each in sensors.health().by_sensor)
        return sensors.health(), working


def judge(health: InputHealth, working: Sensors) -> tuple[Literal["ok", "warning", "failed"], str]:
    if health.problem or not health.rate_hz:
        return "failed", health.problem or f"Too few samples came from {health.source}. Check the sensor."
    if faulty := [each.sensor for each in health.by_sensor if each.sensor not in working]:
        return "failed", (
            f"No sound signal from: {', '.join(faulty)}. Such a sensor is flat, stuck or has gaps, or began "
            f"under {WINDOW_S:g} s ago. Check its wiring, or how far it is from the gateway."
        )
    if health.garbled > MAX_GARBLED_SHARE * health.lines:
        return "failed", f"{health.garbled:,} lines were garbled. Check the cable and input.baud."
    if not health.by_sensor:
        return "failed", f"The lines from {health.source} hold no acceleration. Check the sensor's wiring."
    advice = [text for each in health.by_sensor if (text := each.advice())]
    return "warning" if advice else "ok", " ".join([f"{health.describe()}.", *advice])
