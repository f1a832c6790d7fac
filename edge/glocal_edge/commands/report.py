"""`glocal-edge report`"""

import io
import logging
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from glocal.errors import InputError, StateError
from glocal.programs.console import json_option, print_result, printable
from glocal.programs.folders import write_atomically
from glocal.reports.spreadsheet import write_csv
from glocal_edge.config import Config, config_options
from glocal_edge.report.days import between, table_of, tally_days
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

    Episodes are found as `glocal-sim analyse` finds them, so the cue's sensitivity does not change them.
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
        found = tally_days(read_histories(db), zone)
        days = between(found, since.date() if since else None, until.date() if until else None)
        left_out = [day.title for day in found if not day.date and (since or until)]
        if left_out:
            names = ", ".join(map(printable, left_out))
            log.warning("--since and --until leave out the recordings that have no date: %s.", names)
        if not any(day.histories for day in days):
            log.warning("%s holds no recording%s.", config.folder, " of those days" if since or until else "")
        columns, rows = table_of(days)
        report = wearer_page(db, days, zone, left_out) if as_page else _csv(columns, rows)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out.resolve(), report)
        log.info("Wrote %s.", out)
    else:
        print_result(rows, report.decode().removesuffix("\n"), as_json)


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


def _csv(columns: list[str], rows: list[dict[str, object]]) -> bytes:
    stream = io.StringIO()
    write_csv(stream, columns, (row.values() for row in rows))
    return stream.getvalue().encode(errors="replace")
