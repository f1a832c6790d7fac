"""The gateway's settings: one TOML file, overridden by flags."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Final, TypeAlias

import click
import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from glocal.detection.cue import SENSITIVITIES
from glocal.errors import InputError
from glocal.methods import METHODS
from glocal_edge.inputs import InputSettings
from glocal_edge.outputs import CueSettings, SyncSettings

MAX_CONFIG_BYTES: Final = 100_000

Callback: TypeAlias = Callable[..., None]


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/gateway.md explains each key. Where one is None, the state folder's own setting stands."""

    state: Path | None = None
    model: Path | None = None
    page: str | Annotated[int, Meta(ge=0, le=65_535)] | None = None
    method: str | None = None
    sensitivity: Annotated[int, Meta(ge=SENSITIVITIES[0], le=SENSITIVITIES[-1])] | None = None
    max_store_mb: Annotated[float, Meta(ge=1, le=1e6)] | None = None
    batch_s: Annotated[float, Meta(ge=1, le=86_400)] = 600

    bundle: Path | None = None
    broker: str | None = None
    hub_key: Path | None = None
    name: str | None = None

    input: InputSettings = field(default_factory=InputSettings)
    cue: CueSettings = field(default_factory=CueSettings)
    sync: SyncSettings = field(default_factory=SyncSettings)

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise ValueError(f"The method is {self.method!r}, which is not one of {', '.join(METHODS)}")

    @property
    def has_link(self) -> bool:
        return (self.bundle, self.broker, self.hub_key) != (None, None, None)

    @property
    def pins(self) -> dict[str, int]:
        """Those that are in use, by job."""
        jobs = {
            "metronome": self.cue.metronome_pin,
            "mute button": self.cue.mute_pin,
            "sync button": self.sync.button_pin,
            "sync LED": self.sync.led_pin,
        }
        return {job: pin for job, pin in jobs.items() if pin is not None}

    @property
    def folder(self) -> Path:
        if self.state is None:
            raise click.UsageError(
                "Name the wearer's folder with --state DIR, or with state in --config FILE."
            )
        return self.state


def read_config(path: Path) -> Config:
    """Paths in the file are relative to its folder."""

    def beside_file(_: type, value: object) -> Path:
        if not isinstance(value, str) or not value or not value.isprintable():
            raise TypeError(f"Expected a path in single quotes, got {value!r}")
        return path.parent / Path(value).expanduser()

    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the configuration {path} ({error.strerror}). Check --config."
        ) from None
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(
            f"{path} is over {MAX_CONFIG_BYTES:,} bytes, so it is no configuration. Check --config."
        )
    try:
        return msgspec.toml.decode(data.decode("utf-8-sig"), type=Config, dec_hook=beside_file)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, which TOML requires. Save it again as UTF-8.") from None
    except msgspec.ValidationError as error:
        fault = str(error).replace("Object contains unknown field", "Unknown key").replace("`$.", "`")
        if any(fault.startswith(f"Unknown key `{key}`") for key in Config.__struct_fields__):
            raise InputError(f"{path}: {fault}. Move that key above the first [table].") from None
        raise InputError(f"{path}: {fault}. docs/gateway.md lists the keys and their values.") from None
    except (msgspec.DecodeError, RecursionError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None


_FILE: Final = click.Path(path_type=Path)
_FLAGS: Final = {
    "state": click.option("--state", type=_FILE, metavar="DIR", help="The wearer's state folder."),
    "method": click.option(
        "--method", type=click.Choice(list(METHODS)), help="Must match the hub's. The state folder keeps it."
    ),
    "sensitivity": click.option(
        "--sensitivity",
        type=click.IntRange(SENSITIVITIES[0], SENSITIVITIES[-1]),
        help="Above 0 the cue catches more freezes, and sounds needlessly more often.",
    ),
    "input": click.option(
        "--input",
        metavar="[SENSOR=]SOURCE",
        multiple=True,
        help="A serial device, tcp://HOST:PORT to listen on, - for stdin, SENSOR=ble://ADDRESS, or "
        "SENSOR=http://HOST:PORT/SECRET for a phone. Repeatable.",
    ),
    "model": click.option("--model", type=_FILE, metavar="FILE", help="Detect with this ONNX file."),
    "page": click.option(
        "--page",
        is_flag=False,
        flag_value="0",
        metavar="[ADDRESS]",
        help="Serve a live view, and log its secret address. It is on a free port of loopback unless you "
        "give PORT, HOST:PORT or http://HOST:PORT/SECRET.",
    ),
    "bundle": click.option("--bundle", type=_FILE, metavar="FILE", help="From `glocal-hub enroll`."),
    "broker": click.option("--broker", metavar="URL", help="The hub's broker, if there is no bundle."),
    "hub_key": click.option(
        "--hub-key", type=_FILE, metavar="FILE", help="With --broker: the hub's hub.pub."
    ),
    "name": click.option("--name", help="With --broker: this gateway's name. The state folder keeps it."),
}
LINK_FLAGS: Final = ("bundle", "broker", "hub_key", "name")


def config_options(*extra: str) -> Callable[[Callback], Callback]:
    """Give a click command --config, --state and the named flags, which reach it as `config: Config`."""
    names = ("state", *extra)

    def decorate(command: Callback) -> Callback:
        @functools.wraps(command)
        def with_config(config: Path | None, **flags: Any) -> None:
            settings = read_config(config) if config else Config()
            given = {name: value for name in names if (value := flags.pop(name)) not in (None, ())}
            if "input" in given:
                given["input"] = replace(settings.input, source=given["input"])
            command(config=replace(settings, **given), **flags)

        decorated: Callback = with_config
        for name in reversed(names):
            decorated = _FLAGS[name](decorated)
        return click.option("--config", type=_FILE, metavar="FILE", help="Settings as TOML.")(decorated)

    return decorate
