"""`glocal-edge report`"""

import io
import logging
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from glocal.errors import InputError, StateError
from glocal.programs.console import json_option, print_result
from glocal.programs.database import write_atomically
from glocal.reports.spreadsheet import write_csv
from glocal_edge.config import Config, config_options
from glocal_edge.report.days import COLUMNS, Day, row_of, tally_days
from glocal_edge.report.history import read_histories
from glocal_edge.store.folder import open_store
from glocal_edge.store.wearer import read_wearer

log = logging.getLogger(__name__)

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command("report")
@config_options()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write.  [default: report.html, or stdout for --csv]",
)
@click.option(
    "--csv", "as_csv", is_flag=True, help="A table with one row a day. An --out FILE.csv implies it."
)
@click.option(
    "--timezone", metavar="ZONE", help="The wearer's, such as Europe/Brussels.  [default: this computer's]"
)
@click.option("--since", type=_DATE, metavar="YYYY-MM-DD", help="The first day.")
@click.option("--until", type=_DATE, metavar="YYYY-MM-DD", help="The last day.")
@json_option
def command(
    config: Config,
    out: Path | None,
    as_csv: bool,
    timezone: str | None,
    since: datetime | None,
    until: datetime | None,
    as_json: bool,
) -> None:
    """Write the wearer's freezes, cues and wear time by day, as one HTML file or as CSV.

    Time that was not worn, not working or unscored never counts as free of freezes. The HTML needs the
    `report` extra; --csv and --json do not. It works beside the running service.

    \b
    Example:
      glocal-edge report --state wearer --out report.html
      glocal-edge report --state wearer --csv --timezone Europe/Brussels > days.csv
    """
    if as_json and (as_csv or out):
        raise click.UsageError("--json prints the table on stdout. Leave out --csv and --out.")
    if since and until and since > until:
        raise click.UsageError(f"--since {since:%Y-%m-%d} is after --until {until:%Y-%m-%d}.")
    as_page = not (as_json or as_csv or (out and out.suffix.lower() == ".csv"))
    if as_page:
        from glocal_edge.report.page import wearer_page  # needs the extra

        out = out or Path("report.html")
    if out:
        _check_out(out, config.folder)
    zone = _zone(timezone) if timezone else None
    with open_store(config.folder) as db:
        if read_wearer(db).forgotten:
            raise StateError(f"The wearer of {config.folder} was forgotten, so there is nothing to report.")
        days = _between(tally_days(read_histories(db), zone), since, until)
        if not days:
            log.warning("%s holds no recording%s.", config.folder, " of those days" if since or until else "")
        report = wearer_page(db, days, zone) if as_page else _csv(days)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out.resolve(), report)
        log.info("Wrote %s.", out)
    else:
        print_result(list(map(row_of, days)), report.decode().removesuffix("\n"), as_json)


def _check_out(out: Path, state: Path) -> None:
    is_state = out.resolve().parent == state.resolve() and out.suffix.lower() not in (".html", ".csv")
    if is_state or (out.exists() and not out.is_file()):
        raise InputError(f"{out} is a device, or may be a file of the state folder. Choose another --out.")


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"The time zone {name!r} is unknown. Give an IANA name, such as Europe/Brussels or UTC."
        ) from None


def _between(days: list[Day], since: datetime | None, until: datetime | None) -> list[Day]:
    if not (since or until):
        return days
    first, last = since.date() if since else date.min, until.date() if until else date.max
    return [day for day in days if day.date and first <= day.date <= last]


def _csv(days: list[Day]) -> bytes:
    stream = io.StringIO()
    write_csv(stream, COLUMNS, (row_of(day).values() for day in days))
    return stream.getvalue().encode(errors="replace")
