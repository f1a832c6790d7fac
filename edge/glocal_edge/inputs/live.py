"""The live input as the gateway sees it: every sensor at 64 Hz on one clock, and how each is doing.

Waking for every sample would cost ten times what the decisions do. So while the sensors keep pace with real
time, the input sleeps until the sample for the next decision is due, and the kernel holds the rest till then.
"""

import logging
import math
import select
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from glocal.errors import InputError
from glocal.programs.console import missing_extra
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import in_order
from glocal_edge.inputs.channel import Channel
from glocal_edge.inputs.health import InputHealth
from glocal_edge.inputs.ports import open_port
from glocal_edge.inputs.settings import InputSettings
from glocal_edge.inputs.shared_clock import SharedClock
from glocal_edge.inputs.source import Source

log = logging.getLogger(__name__)

MARGIN_S = 0.006
"""How long after a sample is due the input wakes for it."""

EARLIER_S = 0.0002
"""It wakes this much earlier each time that the sample was there, in case the sensor's clock runs fast."""

LONGEST_SLEEP_S = 0.6
TEND_EVERY_S = 0.2
"""Even a silent source is asked this often, so that it can reconnect."""

CHECK_EVERY_S = 2.0
REPEAT_WARNING_S = 60.0


class Input:
    def __init__(self, channels: Sequence[Channel]) -> None:
        self._channels = channels
        self._shared = SharedClock([each.arrivals for each in channels]) if len(channels) > 1 else None
        self._unread: list[Samples] = []
        self._given_s = -math.inf
        self._lag_s = 0.0  # from a sample's time to the instant at which to wake for it
        self._check_s = 0.0
        self._warned_s: dict[str, float] = {}

    def read(self, timeout_s: float, due_s: float = -math.inf) -> Samples:
        """The samples up to the time `due_s` or beyond, or else what there is. EOFError when stdin has ended.

        The timeout starts when that sample should have come. With no time given, any samples will do.
        """
        due_s = max(due_s, self._given_s + 1 / RATE_HZ) - 0.5 / RATE_HZ
        steady = self._sleep_until(due_s)
        deadline_s = time.monotonic() + timeout_s
        heard: list[int] = []
        while True:
            heard += self._listen(due_s, deadline_s)
            now_s = time.monotonic()
            reached_s = self._reached_s(due_s, now_s)
            if reached_s > due_s or now_s >= deadline_s or self._has_ended():
                break
            if steady:
                time.sleep(MARGIN_S)
        if reached_s > due_s:
            self._learn_lag(now_s - reached_s, max(map(heard.count, heard), default=1), steady)
        if now_s >= self._check_s:
            self._warn(now_s)
        return self._give(reached_s)

    def silent_s(self) -> float:
        """How long overdue the next sample is from every source."""
        usable = (each for each in self._channels if not each.resampler.problem)
        return time.monotonic() - max((each.arrivals.heard_s() + each.batch_s for each in usable), default=0)

    def time_at(self, monotonic_s: float) -> float | None:
        """The samples' clock at a time.monotonic() instant, or None before the first sample."""
        offset_s = (self._shared or self._channels[0].arrivals).offset_s
        return monotonic_s - offset_s if offset_s < math.inf else None

    def health(self) -> InputHealth:
        """Any thread may call this."""
        channels = self._channels
        return InputHealth(
            source=", ".join(each.source.name for each in channels),
            rate_hz=min(filter(None, (each.resampler.rate_hz for each in channels)), default=None),
            sensors=in_order(sensor for each in channels for sensor in each.present()),
            lines=sum(each.readings for each in channels),
            garbled=sum(each.source.garbled for each in channels),
            gaps=sum(each.clock.gaps for each in channels),
            restarts=sum(each.clock.restarts for each in channels),
            problem=" ".join(dict.fromkeys(text for each in channels for text in each.problems())) or None,
            by_sensor=tuple(sensor for each in channels for sensor in each.health()),
        )

    def _sleep_until(self, due_s: float) -> bool:
        """Returns whether every source that is sending keeps pace with real time."""
        now_s = time.monotonic()
        sending = [each for each in self._channels if each.arrivals.is_recent(now_s)]
        if not sending or not all(each.arrivals.is_steady(now_s) for each in sending):
            return False
        room_s = min(LONGEST_SLEEP_S, *(each.room_s for each in self._channels))
        while (sleep_s := min(due_s + 0.5 / RATE_HZ + self._lag_s - now_s, LONGEST_SLEEP_S)) > room_s > 0:
            time.sleep(room_s)
            if not self._listen(due_s, deadline_s=0):
                return True
            now_s = time.monotonic()
        if sleep_s > 0 and room_s > 0:
            time.sleep(sleep_s)
        return True

    def _learn_lag(self, lag_s: float, reads: int, steady: bool) -> None:
        """Wake later if that took several reads, but in small steps, as a packet may be late only once."""
        later_s = min(reads - 1, 3) * MARGIN_S or -EARLIER_S
        self._lag_s = min(lag_s + MARGIN_S, self._lag_s + later_s if steady else math.inf)

    def _listen(self, due_s: float, deadline_s: float) -> list[int]:
        """Take from the channels that have not reached a time, once any has news. Returns those that had."""
        shared, now_s = self._shared, time.monotonic()
        behind = [
            (at, each)
            for at, each in enumerate(self._channels)
            if not each.ended and (shared is None or shared.reached_s[at] <= due_s)
        ]
        awaited = shared.awaited(now_s) if shared else {}
        end_s = min(deadline_s, now_s + TEND_EVERY_S, *(awaited[at] for at, _ in behind if at in awaited))
        if not behind or self._reached_s(due_s, now_s) > due_s:
            end_s = now_s
        descriptors = [descriptor for _, each in behind for descriptor in each.source.descriptors()]
        readable = set(select.select(descriptors, [], [], max(end_s - now_s, 0))[0])
        heard = []
        for at, channel in behind:
            if (samples := channel.take(readable)) is None:
                continue
            heard.append(at)
            if shared:
                shared.push(at, samples, channel.batch_s, time.monotonic())
            else:
                self._unread.append(samples)
        return heard

    def _reached_s(self, due_s: float, now_s: float) -> float:
        """The time up to which there is no more to wait for."""
        if self._shared is None:
            return float(self._unread[-1].time_s[-1]) if self._unread else self._given_s
        awaited, reached_s = self._shared.awaited(now_s), self._shared.reached_s
        # A channel that is past the time was not listened to, so its silence says nothing.
        counted = [
            reached_s[at]
            for at, each in enumerate(self._channels)
            if not each.ended and (at in awaited or reached_s[at] > due_s)
        ]
        return min(counted, default=max(reached_s))

    def _give(self, until_s: float) -> Samples:
        if self._shared:
            samples = self._shared.take(
                until_s, in_order(name for each in self._channels for name in each.sensors)
            )
        else:
            parts, self._unread = self._unread, []
            samples = parts[0] if len(parts) == 1 else Samples.concatenate([Samples.empty(), *parts])
        if len(samples):
            self._given_s = float(samples.time_s[-1])
        elif self._has_ended():
            raise EOFError
        return samples

    def _has_ended(self) -> bool:
        return all(each.ended for each in self._channels)

    def _warn(self, now_s: float) -> None:
        """Log each problem when it begins, and once a minute while it lasts."""
        self._check_s = now_s + CHECK_EVERY_S
        for channel in self._channels:
            for problem in channel.problems():
                varies = problem in (channel.source.garbled_by, channel.resampler.problem)
                key = channel.source.name if varies else problem
                if now_s - self._warned_s.get(key, -math.inf) > REPEAT_WARNING_S:
                    self._warned_s = {
                        old: at for old, at in self._warned_s.items() if now_s - at < REPEAT_WARNING_S
                    }
                    self._warned_s[key] = now_s
                    log.warning("%s", problem)


@contextmanager
def open_input(settings: InputSettings) -> Iterator[Input]:
    named = settings.named_sources()
    claimed = {sensor for sensor, _ in named if sensor}
    with ExitStack() as stack:
        sources = _open_sources(named, settings.baud, stack)
        yield Input(
            [Channel(source, sensor, claimed) for source, (sensor, _) in zip(sources, named, strict=True)]
        )


def _open_sources(named: list[tuple[str | None, str]], baud: int, stack: ExitStack) -> Iterator[Source]:
    """Only a gateway that has a phone or a Bluetooth sensor loads their libraries."""
    radio = None
    for sensor, address in named:
        scheme = address.partition("://")[0]
        if scheme not in ("ble", "http"):
            yield stack.enter_context(closing(open_port(address, baud)))
        elif sensor is None:
            raise InputError(f"Say where that sensor is worn, as in --input left_ankle={scheme}://...")
        elif scheme == "http":
            from glocal_edge.inputs.phone import Phone

            yield stack.enter_context(closing(Phone(sensor, address)))
        else:
            try:
                from glocal_edge.inputs.bluetooth.radio import Radio
            except ModuleNotFoundError as error:
                raise missing_extra(error, "ble") from None
            radio = radio or stack.enter_context(closing(Radio()))
            yield radio.add(sensor, address)
