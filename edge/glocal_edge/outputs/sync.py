"""The sync button: one press leaves a mark on the gateway's clock and a flash on the video."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from glocal_edge.outputs.pins import FLASH_S, Pin, open_button, open_led


class SyncSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    button_pin: Pin | None = None
    led_pin: Pin | None = None


class SyncButton:
    def __init__(self, flash: Callable[[], None] | None) -> None:
        self._flash = flash
        self._presses_s: deque[float] = deque()
        self._ready_s = 0.0

    def press(self) -> None:
        """Any thread may call this. A press during a flash is ignored: the video would not show it."""
        now_s = time.monotonic()
        if now_s >= self._ready_s:
            self._ready_s = now_s + 2 * FLASH_S
            self._presses_s.append(now_s)
            if self._flash:
                self._flash()

    def presses(self) -> list[float]:
        """The time.monotonic() instants of the presses since the last call."""
        return [self._presses_s.popleft() for _ in range(len(self._presses_s))]


@contextmanager
def open_sync_button(settings: SyncSettings) -> Iterator[SyncButton]:
    with ExitStack() as stack:
        flash = None if settings.led_pin is None else stack.enter_context(open_led(settings.led_pin))
        button = SyncButton(flash)
        if settings.button_pin is not None:
            stack.enter_context(open_button(settings.button_pin, button.press))
        yield button
