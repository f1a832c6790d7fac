"""`glocal-hub status`"""

from pathlib import Path

import click
import msgspec

from glocal.programs.console import json_option, print_result, printable, table
from glocal_hub.options import state_option
from glocal_hub.status import FleetStatus, GatewayStatus, fleet_status
from glocal_hub.store import open_store


@click.command("status")
@state_option
@json_option
def command(state: Path, as_json: bool) -> None:
    """Show the released model and every gateway, with those left out as suspect.

    \b
    Example:
      glocal-hub status --state hub
    """
    with open_store(state) as db:
        status = fleet_status(db)
    print_result(msgspec.to_builtins(status), _describe(status), as_json)


def _describe(status: FleetStatus) -> str:
    senders = sum(gateway.vectors > 0 for gateway in status.gateways)
    facts = {
        "hub": f"running on {status.broker}"
        if status.broker
        else "starting"
        if status.running
        else "stopped",
        "broker": status.broker_problem,
        "page": status.page,
        "method": status.method,
        "model": f"{status.model}, in release {status.release}" if status.model else "none",
        "hold": status.held and f"on, with {status.staged or 'nothing'} staged",
        "training": "due or under way" if status.pending else status.problem,
        "gateways": f"{len(status.gateways)}, of which {senders} sent vectors",
        "withdrawn": ", ".join(status.withdrawn),
    }
    parts = [table((name, fact) for name, fact in facts.items() if fact)]
    if status.gateways:
        header = ("gateway", "last contact", "vectors", "bytes", "model", "sensors", "disk free", "software")
        parts.append(table([header, *map(_row, status.gateways)]))
    notes = [
        f"{gateway.name} {kind}: {printable(note)}"
        for gateway in status.gateways
        for kind, note in (
            ("is revoked", "the hub ignores it." if gateway.revoked else None),
            ("is suspect and left out", gateway.suspect),
            ("was refused", gateway.refusal),
            ("reports", gateway.problem),
        )
        if note
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(notes)]))


def _row(gateway: GatewayStatus) -> tuple[object, ...]:
    return (
        gateway.name,
        gateway.last_contact or "never",
        gateway.vectors,
        gateway.upload_bytes,
        (gateway.model or "-") + (" pinned" if gateway.pinned else ""),
        "-" if gateway.sensors is None else ",".join(gateway.sensors) or "none",
        "-" if gateway.disk_free_mb is None else f"{gateway.disk_free_mb:,} MB",
        gateway.software or "-",
    )
