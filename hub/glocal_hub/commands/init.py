"""`glocal-hub init`"""

from pathlib import Path
from typing import BinaryIO

import click

from glocal.errors import InputError
from glocal.wire.broker import DEFAULT_PORTS, Broker, is_loopback, parse_broker
from glocal_hub.enrolment import members, options
from glocal_hub.enrolment.mosquitto import LOOPBACK, apparmor_commands, config_path
from glocal_hub.options import state_option


@click.command("init")
@state_option
@options.host_option
@options.port_option
@click.option("--broker", "url", metavar="URL", help="Use a site's own broker, as mqtts://HOST:PORT.")
@options.username_option
@options.password_option
@options.authority_option
def command(
    state: Path,
    host: str | None,
    port: int | None,
    url: str | None,
    username: str | None,
    password_file: BinaryIO | None,
    ca_file: BinaryIO | None,
) -> None:
    """Make the certificate authority, the signing key and a Mosquitto configuration.

    The broker listens on port 8883, and on loopback only unless --host is given. With --broker, hub and
    gateways log in to a broker that the site already runs, with passwords over TLS.

    \b
    Example:
      glocal-hub init --state hub --host hub.example.org
      glocal-hub init --state hub --broker mqtts://mq.example.org --password-file hub.txt
    """
    login = options.read_login(username, password_file)
    if url is None:
        if login or ca_file:
            raise click.UsageError("--password-file and --ca-file are for a site's broker. Give --broker.")
        broker = options.moved(Broker(LOOPBACK, DEFAULT_PORTS["mqtts"], tls=True), host, port)
    else:
        if host or port or not login:
            raise click.UsageError(
                "--broker needs --password-file, and takes the place of --host and --port."
            )
        broker = _site_broker(url, ca_file)
    expires = members.init(state, broker, login)

    folder = options.quoted(state)
    click.echo(f"Set up {state} for {broker.url}{options.validity(expires)}. Next:")
    if not login:
        for line in apparmor_commands(state):
            click.echo(f"  {line}")
        click.echo(f"  mosquitto -c {options.quoted(config_path(state))}")
    click.echo(f"  glocal-hub run --state {folder}")
    click.echo(f"  glocal-hub enroll NAME --state {folder}{' --password-file FILE' if login else ''}")
    if not login and is_loopback(broker.host):
        click.echo(
            f"Only this machine can connect. For others: glocal-hub renew --state {folder} --host HOST"
        )


def _site_broker(url: str, ca_file: BinaryIO | None) -> Broker:
    broker = parse_broker(url)
    if not broker.tls or broker.username:
        raise InputError("Write --broker as mqtts://HOST:PORT, and give the account with --username.")
    return options.trusting(broker, ca_file)
