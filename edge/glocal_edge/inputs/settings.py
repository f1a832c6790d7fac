"""What `--input` and the configuration's [input] table say."""

import re
from typing import Annotated

import msgspec

from glocal.errors import InputError
from glocal.signals.sensors import MAX_SENSORS, check_sensors

_NAMED = re.compile(r"\s*(?:([^/:=]+?)\s*=\s*)?(.*)", re.DOTALL)


class InputSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    source: str | tuple[str, ...] = "-"
    """One or several of SOURCE or SENSOR=SOURCE."""

    baud: Annotated[int, msgspec.Meta(ge=9600, le=12_000_000)] = 115_200

    def named_sources(self) -> list[tuple[str | None, str]]:
        """Each source's address, with its sensor if that is named."""
        texts = [self.source] if isinstance(self.source, str) else self.source
        if not 1 <= len(texts) <= MAX_SENSORS:
            raise InputError(f"There are {len(texts)} inputs. Give from 1 to {MAX_SENSORS}.")
        named = [(parts[1], parts[2]) for text in texts if (parts := _NAMED.fullmatch(text))]
        check_sensors(sensor for sensor, _ in named if sensor)
        addresses = [address.upper() if address.startswith("ble:") else address for _, address in named]
        if any(addresses.count(address) > 1 and not address.endswith(":0") for address in addresses):
            raise InputError(
                "Two inputs have the same source. Give each its own; a source whose lines name several "
                "sensors is given once, with no SENSOR= before it."
            )
        return named
