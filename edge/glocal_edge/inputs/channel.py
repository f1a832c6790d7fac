"""One source's readings as named sensors at 64 Hz, and what is known of their health."""

import math
import time
from dataclasses import replace

from glocal.errors import InputError
from glocal.signals.samples import Samples
from glocal.signals.sensors import MAX_SENSORS, Sensors, in_order
from glocal.wire.lines import Readings
from glocal_edge.inputs.clock import Arrivals, DeviceClock
from glocal_edge.inputs.health import SensorHealth
from glocal_edge.inputs.rate import LiveResampler
from glocal_edge.inputs.scale import ScaleCheck
from glocal_edge.inputs.source import Source

SILENT_AFTER_S = 2.0


class Channel:
    def __init__(self, source: Source, sensor: str | None, claimed: set[str]) -> None:
        """With no sensor given, the source's lines name their own. All channels share the set of names."""
        self.source = source
        self.sensors: Sensors = (sensor,) if sensor else ()
        self.clock = DeviceClock()
        self.arrivals = Arrivals()
        self.resampler = LiveResampler()
        self.readings = 0
        self.batch_s = 0.0
        self.ended = False
        self._named = sensor is not None
        self._claimed = claimed
        self._scale = ScaleCheck()
        self._newest = Samples.empty()
        self._opened_s = time.monotonic()
        self._misnamed: str | None = None

    def take(self, readable: set[int]) -> Samples | None:
        """What has arrived, on the source's own clock."""
        try:
            delivery = self.source.take(readable)
        except EOFError:
            self.ended = True
            if problem := self.resampler.problem or (not self.readings and self.source.garbled_by):
                raise InputError(f"Cannot use {self.source.name}. {problem}") from None
            return None
        if delivery is None:
            return None
        self.readings += len(delivery.readings)
        samples = self.clock.stamp(self._under_our_names(delivery.readings), delivery.arrived_s)
        if not len(samples):
            return None
        self.arrivals.note(float(samples.time_s[-1]), delivery.arrived_s)
        self._newest, self.batch_s = samples, delivery.batch_s
        resampled = self.resampler.push(samples)
        return self._scale.screen(resampled) if len(resampled) else None

    @property
    def room_s(self) -> float:
        """How long the source can be left unread."""
        rate_hz = self.resampler.rate_hz
        return self.source.room / rate_hz if rate_hz else self.source.room and math.inf

    def present(self) -> Sensors:
        """The sensors in the newest sample."""
        newest = self._newest
        rows = zip(newest.sensors, newest.accel_g[-1].tolist() if len(newest) else [], strict=True)
        return tuple(sensor for sensor, axes in rows if not all(map(math.isnan, axes)))

    def problems(self) -> list[str]:
        scales = [_scale_problem(sensor, fault) for sensor, fault in self._scale.faults.items()]
        return [problem] if (problem := self._source_problem()) else scales

    def health(self) -> list[SensorHealth]:
        problem, faults = self._source_problem(), self._scale.faults
        return [
            SensorHealth(
                sensor=sensor,
                source=self.source.name,
                heard=self.readings > 0,
                rate_hz=self.resampler.rate_hz,
                battery_percent=self.source.battery_percent,
                lost_share=self.resampler.lost_share,
                wrong_scale=faults.get(sensor),
                problem=problem or (_scale_problem(sensor, faults[sensor]) if sensor in faults else None),
            )
            for sensor in self.sensors
        ]

    def _source_problem(self) -> str | None:
        if self.source.problem:
            return self.source.problem
        if time.monotonic() - max(self.arrivals.latest_s, self._opened_s) < SILENT_AFTER_S + self.batch_s:
            return self.resampler.problem or self._misnamed
        return self.source.garbled_by or (
            f"No new samples are coming from {self.source.name}. Check that the sensor is on and sending."
        )

    def _under_our_names(self, readings: Readings) -> Readings:
        """A name given to the source replaces that in its lines, so that two boards can run one sketch."""
        self._misnamed = None
        if readings.sensors == self.sensors:
            return readings
        if self._named and len(readings.sensors) == 1:
            return replace(readings, sensors=self.sensors)
        if not self._named:
            self._claim(readings.sensors)
        elif readings.sensors and self.sensors[0] not in readings.sensors:
            self._misnamed = (
                f"{self.source.name} sends {', '.join(readings.sensors)}, and not {self.sensors[0]}. "
                f"Leave out {self.sensors[0]}= to use them all."
            )
        return readings.with_sensors(self.sensors)

    def _claim(self, sensors: Sensors) -> None:
        for sensor in sensors:
            if sensor in self.sensors:
                continue
            if sensor in self._claimed or len(self._claimed) == MAX_SENSORS:
                self._misnamed = (
                    f"{self.source.name} sends {sensor}, which is left out: a wearer has at most "
                    f"{MAX_SENSORS} sensors, each with its own name. Name it with --input SENSOR=SOURCE."
                )
            else:
                self._claimed.add(sensor)
                self.sensors = in_order([*self.sensors, sensor])


def _scale_problem(sensor: str, fault: str) -> str:
    return (
        f"The sensor {sensor} is not used: {fault}. It must send acceleration with gravity, at 1,000 to the "
        "g in a sensor line. If it sends raw counts, convert them in its sketch."
    )
