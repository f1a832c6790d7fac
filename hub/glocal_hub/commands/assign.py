"""`glocal-hub assign`"""

from pathlib import Path

import click

from glocal.errors import InputError
from glocal.wire.topics import check_name
from glocal_hub import sites
from glocal_hub.enrolment.records import enrolled_names, require_owner, setup_path
from glocal_hub.options import state_option
from glocal_hub.store import open_store, standing


@click.command("assign")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@state_option
@click.option("--site", help="Their hospital or study centre.")
@click.option("--no-site", is_flag=True, help="Give them the whole fleet's model again.")
def command(names: tuple[str, ...], state: Path, site: str | None, no_site: bool) -> None:
    """Set or change the site of these wearers. Each site gets a model of its own.

    \b
    Example:
      glocal-hub assign P01 P02 --site Leuven --state hub
    """
    if (site is None) != no_site:
        raise click.UsageError("Give either --site SITE or --no-site.")
    if is_set_up := setup_path(state).exists():
        require_owner(state)
    with open_store(state, create=is_set_up) as db, db.transaction():
        site = None if site is None else sites.spelling(db, site)
        for name in map(check_name, names):
            if db.value("SELECT 1 FROM tombstones WHERE name = ?", name):
                raise InputError(
                    f"{name} has withdrawn, and the hub keeps nothing of them. Leave that name out."
                )
            sites.assign(db, name, site)
        known = {*enrolled_names(state), *(name for (name,) in db.rows("SELECT name FROM gateways"))}
        held = standing(db).held
    click.echo(f"{', '.join(names)}: " + (f"now at {site}." if site else "now at no site."))
    if site and (new := [name for name in names if name not in known]):
        click.echo(
            f"The hub has not heard of {', '.join(new)} yet. If a name is mistyped, --no-site removes it."
        )
    if held:
        click.echo(
            "The fleet is held: they get the model that is held for that site, or else the whole fleet's."
        )
