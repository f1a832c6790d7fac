"""Buttons, the LED and the metronome on GPIO pins. gpiozero is imported only when a pin is used."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec

from glocal.errors import LinkError
from glocal.programs.console import missing_extra

Pin = Annotated[int, msgspec.Meta(ge=0, le=27)]
"""A Broadcom GPIO number, not a position on the header."""

BEAT_S = 0.1
BOUNCE_S = 0.02
FLASH_S = 0.5

CHIPS = Path("/dev")


@dataclass(frozen=True)
class Metronome:
    buzzer: Any
    beats_per_minute: float

    def start(self) -> None:
        self.buzzer.blink(on_time=BEAT_S, off_time=60 / self.beats_per_minute - BEAT_S)

    def renew(self) -> None:
        """It beats on by itself."""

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
    with _claim(pin, "Button", bounce_time=BOUNCE_S) as button:
        button.when_pressed = on_press
        yield


def check_pins(pins: Mapping[str, int]) -> str:
    """Claim each job's pin as an input, which sounds nothing, and let it go. Raises LinkError."""
    # lgpio makes a pipe in the working directory, which this user may not be allowed to write to.
    with TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        for pin in pins.values():
            stack.enter_context(_claim(pin, "InputDevice"))
    return describe_pins(pins)


def describe_pins(pins: Mapping[str, int]) -> str:
    return ", ".join(f"{job} on GPIO {pin}" for job, pin in pins.items()) + "."


@contextmanager
def _open_output(pin: int) -> Iterator[Any]:
    with _claim(pin, "DigitalOutputDevice") as device:
        try:
            yield device
        finally:
            device.off()


def _claim(pin: int, device: str, **options: float) -> Any:
    """That kind of gpiozero device on the pin."""
    try:
        import gpiozero
    except ModuleNotFoundError as error:
        raise missing_extra(error, "gpio") from None
    # gpiozero tries one pin library after another, and only its warnings say why each failed.
    with warnings.catch_warnings(record=True, action="always", category=gpiozero.PinFactoryFallback) as tried:
        try:
            if (
                gpiozero.Device.pin_factory is None
                and os.environ.get("GPIOZERO_PIN_FACTORY", "lgpio") == "lgpio"
            ):
                gpiozero.Device.pin_factory = _header_pins()
            return getattr(gpiozero, device)(pin, **options)
        except Exception as error:  # each pin library has errors of its own
            causes = "; ".join([*(str(warning.message) for warning in tried[:1]), str(error)])
            raise LinkError(
                f"Cannot use GPIO {pin} ({causes}). Give each job its own pin. On a Raspberry Pi, install "
                "python3-lgpio and add this user to the gpio group; elsewhere, set GPIOZERO_PIN_FACTORY=mock."
            ) from None


def _header_pins() -> Any:
    """The pins of a Raspberry Pi's header, or None to leave the choice to gpiozero.

    gpiozero takes the header to be chip 0 or 4. On a Pi 5 its number depends on the kernel, and its label
    does not.
    """
    try:
        import lgpio
        from gpiozero.pins.lgpio import LGPIOFactory
    except ModuleNotFoundError:
        return None
    for device in sorted(CHIPS.glob("gpiochip[0-9]*")):
        chip = int(device.name.removeprefix("gpiochip"))
        with suppress(lgpio.error):
            handle = lgpio.gpiochip_open(chip)
            *_, label = lgpio.gpio_get_chip_info(handle)
            lgpio.gpiochip_close(handle)
            if label.startswith(("pinctrl-rp1", "pinctrl-bcm2")):
                return LGPIOFactory(chip)
    return None
