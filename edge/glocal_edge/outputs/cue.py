"""Decides whether a detected freeze sounds, and tells every output."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from typing import Annotated

import msgspec

from glocal_edge.outputs.command import Command
from glocal_edge.outputs.json_lines import JsonLines
from glocal_edge.outputs.pins import Pin, open_button, open_metronome
from glocal_edge.outputs.switch import Switch

log = logging.getLogger(__name__)

TRIAL_S = 2.0


class CueSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    json: bool = True
    """Print every decision on stdout."""

    command: tuple[str, ...] = ()
    """A program and its arguments, which runs for as long as the cue is on."""

    metronome_pin: Pin | None = None
    beats_per_minute: Annotated[float, msgspec.Meta(ge=30, le=240)] = 100
    max_s: Annotated[float, msgspec.Meta(ge=1, le=600)] = 30
    mute_pin: Pin | None = None
    mute_s: Annotated[float, msgspec.Meta(ge=1, le=86_400)] = 300

    baseline_until: date | None = None
    """The first day on which the cue sounds."""


class Cue:
    """None of its methods waits for an output."""

    def __init__(self, settings: CueSettings, switches: Sequence[Switch], lines: JsonLines | None) -> None:
        self.is_on = False
        """As of the newest decision."""

        self._settings = settings
        self._switches = switches
        self._lines = lines
        self._time_s = 0.0
        self._onset_s: float | None = None
        self._muted_until_s = -math.inf
        self._trial_until_s = -math.inf

    def update(self, time_s: float, score: float, detected: bool) -> bool:
        """Act on one decision, and say whether the cue sounds for it."""
        self._time_s = time_s
        if not detected:
            self._onset_s = None
        elif self._onset_s is None:
            self._onset_s = time_s
        sounds = self._onset_s is not None and self._may_sound(time_s - self._onset_s)
        self.is_on = sounds or self.is_on_trial()
        for switch in self._switches:
            switch.set(self.is_on)
        if self._lines:
            self._lines.write(time_s, score, detected, self.is_on)
        return sounds

    def interrupt(self) -> None:
        """End the cue without a decision, because the input fell silent or the gateway is stopping."""
        if self._onset_s is not None or (self.is_on and not self.is_on_trial()):
            self.update(self._time_s, math.nan, detected=False)

    def close(self) -> None:
        self._trial_until_s = -math.inf
        self.interrupt()

    def mute(self) -> None:
        """Silence the cue from the next decision on. Any thread may call this."""
        self._muted_until_s = time.monotonic() + self._settings.mute_s

    def try_out(self) -> None:
        """Sound for a moment, with or without a sensor. It counts as no episode. Any thread may call this."""
        self._trial_until_s = time.monotonic() + TRIAL_S
        for switch in self._switches:
            switch.set(True)

    def is_on_trial(self) -> bool:
        return time.monotonic() < self._trial_until_s

    def _may_sound(self, length_s: float) -> bool:
        in_baseline = date.today() < (self._settings.baseline_until or date.min)
        return length_s < self._settings.max_s and time.monotonic() >= self._muted_until_s and not in_baseline


@contextmanager
def open_cue(settings: CueSettings) -> Iterator[Cue]:
    """The cue, which is off again when the block ends, however it ends."""
    with ExitStack() as stack:
        lines = stack.enter_context(closing(JsonLines(descriptor=1))) if settings.json else None
        switches = []
        if settings.command:
            switches.append(stack.enter_context(closing(Switch(Command(settings.command)))))
        if settings.metronome_pin is not None:
            metronome = stack.enter_context(open_metronome(settings.metronome_pin, settings.beats_per_minute))
            switches.append(stack.enter_context(closing(Switch(metronome))))
        cue = Cue(settings, switches, lines)
        if settings.mute_pin is not None:
            stack.enter_context(open_button(settings.mute_pin, cue.mute))
        if settings.baseline_until and date.today() < settings.baseline_until:
            log.info("Baseline period: freezes are detected, but not cued until %s.", settings.baseline_until)
        stack.callback(cue.close)
        yield cue
