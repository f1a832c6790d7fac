"""An enrolled fleet, made through the real commands."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from glocal.wire.bundle import read_bundle
from glocal_hub.cli import main
from glocal_hub.enrolment.mosquitto import config_path
from glocal_sim.processes import configured_mosquitto, free_port


@dataclass(frozen=True)
class Fleet:
    state: Path
    port: int

    @classmethod
    def init(cls, state, *arguments):
        fleet = cls(state, free_port())
        fleet.hub("init", "--port", fleet.port, *arguments)
        return fleet

    def hub(self, *arguments, status=0, stdin=None):
        """The output of a `glocal-hub` command on this state folder."""
        words = [*map(str, arguments), "--state", str(self.state)]
        result = CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def bundle_path(self, name):
        return self.state.parent / f"{name}.bundle"

    def enroll(self, name, *arguments, stdin=None):
        self.hub("enroll", name, "--out", self.bundle_path(name), *arguments, stdin=stdin)
        return read_bundle(self.bundle_path(name))

    @contextmanager
    def broker(self):
        """Mosquitto with the configuration as it was written. Yields a function that counts its reloads."""
        log = self.state.parent / "mosquitto.log"
        with configured_mosquitto(config_path(self.state), self.port, log):
            # It warns of the model's pattern each time that it reads the access rules.
            yield lambda: log.read_text().count("does not contain") - 1
