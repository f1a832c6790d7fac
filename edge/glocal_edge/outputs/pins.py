"""Buttons, the LED and the metronome on GPIO pins. gpiozero is imported only when a pin is used."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from glocal.errors import LinkError
from glocal.programs.console import missing_extra

Pin = Annotated[int, msgspec.Meta(ge=0, le=27)]
"""A Broadcom GPIO number, not a position on the header."""

BEAT_S = 0.1
BOUNCE_S = 0.02
FLASH_S = 0.5


@dataclass(frozen=True)
class Metronome:
    buzzer: Any
    beats_per_minute: float

    def start(self) -> None:
        self.buzzer.blink(on_time=BEAT_S, off_time=60 / self.beats_per_minute - BEAT_S)

    def stop(self) -> None:
        self.buzzer.off()


@contextmanager
def open_metronome(pin: int, beats_per_minute: float) -> Iterator[Metronome]:
    with _open_output(pin) as buzzer:
        yield Metronome(buzzer, beats_per_minute)


@contextmanager
def open_led(pin: int) -> Iterator[Callable[[], None]]:
    """Gives a function that starts one flash."""
    with _open_output(pin) as led:
        yield lambda: led.blink(on_time=FLASH_S, off_time=0, n=1)


@contextmanager
def open_button(pin: int, on_press: Callable[[], None]) -> Iterator[None]:
    """A button between the pin and ground. `on_press` is called from another thread."""
    with _claim(pin, lambda gpiozero: gpiozero.Button(pin, bounce_time=BOUNCE_S)) as button:
        button.when_pressed = on_press
        yield


@contextmanager
def _open_output(pin: int) -> Iterator[Any]:
    with _claim(pin, lambda gpiozero: gpiozero.DigitalOutputDevice(pin)) as device:
        try:
            yield device
        finally:
            device.off()


def _claim(pin: int, make_device: Callable[[Any], Any]) -> Any:
    try:
        import gpiozero
    except ModuleNotFoundError as error:
        raise missing_extra(error, "gpio") from None
    try:
        # gpiozero warns of each pin library that it tries in vain.
        with warnings.catch_warnings(action="ignore", category=gpiozero.PinFactoryFallback):
            return make_device(gpiozero)
    except Exception as error:  # each pin library has errors of its own
        raise LinkError(
            f"Cannot use GPIO {pin} ({error}). Give each job its own pin. On a Raspberry Pi, install "
            "python3-lgpio and add this user to the gpio group; elsewhere, set GPIOZERO_PIN_FACTORY=mock."
        ) from None
