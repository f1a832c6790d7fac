"""What the three command lines have in common: lazy commands, errors, results and progress."""

import importlib
import json
import logging
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, TypeVar

import click

from glocal import __version__
from glocal.errors import GlocalError, MissingExtraError

T = TypeVar("T")

INTERRUPTED = 130

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class Program(click.Group):
    """A command line whose commands are the modules of one package, each imported only when it is used."""

    def __init__(self, name: str, about: str, package: str, summaries: Mapping[str, str], extra: str) -> None:
        super().__init__(name, help=about, context_settings={"help_option_names": ["-h", "--help"]})
        self._package = package
        self._summaries = summaries
        self._extra = extra
        self._add_version(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        command: click.Command = importlib.import_module(f"{self._package}.{cmd_name}").command
        if not any(parameter.name == "version" for parameter in command.params):
            self._add_version(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        logging.basicConfig(format="%(message)s")
        for package in ("glocal", self._package.partition(".")[0]):
            logging.getLogger(package).setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except GlocalError as error:
            _fail(error)
        except ModuleNotFoundError as error:
            _fail(missing_extra(error, self._extra))
        except BrokenPipeError:
            raise  # click leaves quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            advice = "Check the path, its permissions and the free space."
            _fail(GlocalError(f"{place}{error.strerror or error}. {advice}"))
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)

    def _add_version(self, command: click.Command) -> None:
        click.version_option(__version__, prog_name=self.name)(command)


def missing_extra(error: ModuleNotFoundError, extra: str) -> MissingExtraError:
    return MissingExtraError(
        f"This needs Glocal's '{extra}' extra ({error.name} is not installed). "
        f'In a clone of Glocal, run: pip install ".[{extra}]"'
    )


def _fail(error: GlocalError) -> NoReturn:
    click.ClickException(str(error)).show()
    sys.exit(error.exit_code)


def print_result(result: object, text: str, as_json: bool) -> None:
    """Write a command's result to stdout, for a program or for a person."""
    click.echo(json.dumps(result, indent=2, allow_nan=False) if as_json else text)


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would obey."""
    return text if text.isprintable() else repr(text)


def table(rows: Iterable[Iterable[object]]) -> str:
    """Rows as text in aligned columns."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def progress(items: Iterable[T], what: str, total: int | None = None, unit: str = "it") -> Iterable[T]:
    """The items, with a bar on stderr if that is a terminal and the work outlasts half a second."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm  # 40 ms to import, which a gateway's start need not pay

    return tqdm(items, desc=what, total=total, unit=unit, delay=0.5, leave=False)
