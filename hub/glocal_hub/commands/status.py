"""`glocal-hub status`"""

from collections import Counter
from pathlib import Path

import click
import msgspec

from glocal.programs.console import json_option, print_result, printable, table
from glocal_hub.options import state_option
from glocal_hub.status import FleetStatus, GatewayStatus, SiteStatus, fleet_status
from glocal_hub.store import open_store


@click.command("status")
@state_option
@json_option
def command(state: Path, as_json: bool) -> None:
    """Show the released models, every gateway, and who needs attention.

    \b
    Example:
      glocal-hub status --state hub
    """
    with open_store(state) as db:
        status = fleet_status(db)
    print_result(msgspec.to_builtins(status), "" if as_json else _describe(status), as_json)


def _describe(status: FleetStatus) -> str:
    parts = [table((name, fact) for name, fact in _facts(status).items() if fact)]
    if status.sites:
        parts.append(table([("site", "gateways", "model"), *map(_site_row, status.sites)]))
    if status.gateways:
        header = (
            "gateway",
            "site",
            "state",
            "last contact",
            "vectors",
            "detector",
            "sensors",
            "disk free",
            "software",
        )
        rows = [header, *map(_gateway_row, status.gateways)]
        parts.append(table(rows if status.sites else [(name, *rest) for name, _, *rest in rows]))
    parts.append("\n".join(map(printable, status.advice)))
    if status.gateways:
        parts.append(_attention(status))
    return "\n\n".join(filter(None, parts))


def _facts(status: FleetStatus) -> dict[str, object]:
    senders = sum(gateway.vectors > 0 for gateway in status.gateways)
    doing = Counter(gateway.activity for gateway in status.gateways if not gateway.revoked)
    staged = dict.fromkeys(filter(None, [status.staged, *(site.staged for site in status.sites)]))
    idle = "starting" if status.running else "stopped"
    return {
        "hub": f"running on {status.broker}" if status.broker else idle,
        "broker": status.broker_problem,
        "page": status.page,
        "method": status.method,
        "model": f"{status.model}, in release {status.release}" if status.model else "none",
        "hold": status.held and f"on, with {', '.join(staged) or 'nothing'} staged",
        "training": "due or under way" if status.pending else status.problem,
        "gateways": f"{len(status.gateways)}, of which {senders} sent vectors",
        "": ", ".join(f"{size} {activity}" for activity, size in doing.most_common()),
        "withdrawn": ", ".join(status.withdrawn),
    }


def _site_row(site: SiteStatus) -> tuple[object, ...]:
    model = site.model or "none"
    if site.model and site.trained_for != site.name:
        model += f", not its own: it was trained for {site.trained_for or 'the whole fleet'}"
    return site.name, site.gateways, model + (f" ({site.staged} is staged)" if site.staged else "")


def _gateway_row(gateway: GatewayStatus) -> tuple[object, ...]:
    sensors = (
        each.name + ("" if each.state == "working" else f" ({each.state.replace('_', ' ')})")
        for each in gateway.sensor_health
    )
    return (
        gateway.name,
        gateway.site or "-",
        ("revoked" if gateway.revoked else gateway.activity) + (", trusted" if gateway.trusted else ""),
        gateway.last_contact or "never",
        gateway.vectors,
        _detector(gateway),
        ", ".join(sensors) or "-",
        "-" if gateway.disk_free_mb is None else f"{gateway.disk_free_mb:,} MB",
        gateway.software or "-",
    )


def _detector(gateway: GatewayStatus) -> str:
    words = {
        "hub": gateway.model,
        "blend": f"{gateway.model} with its own",
        "own": "its own",
        "file": "a file",
    }
    detector = words.get(gateway.detector or "") or gateway.detector or "-"
    if gateway.awaits_model and not gateway.revoked and (gateway.outdated or gateway.activity != "live"):
        when = "once it is upgraded" if gateway.outdated else "when it next connects"
        return f"{detector}; gets {gateway.awaits_model} {when}"
    return detector + (", pinned" if gateway.pinned else "")


def _attention(status: FleetStatus) -> str:
    """It comes last, where a long list of gateways leaves it on the screen."""
    lines = [f"Need attention: {status.need_attention or 'none'}"]
    for concern in status.attention:
        lines.append(
            f"{concern.gateway}: {concern.title.lower()}, since {concern.since}. {printable(concern.what)}"
        )
        lines.append(f"    {concern.remedy}")
    return "\n".join(lines)
