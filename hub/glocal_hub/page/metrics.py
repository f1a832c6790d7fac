"""The fleet's status for Prometheus. `deploy/glocal-alerts.yml` has rules for it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from glocal_hub.status import FleetStatus

CONTENT_TYPE = "text/plain; version=0.0.4"


def exposition(status: FleetStatus) -> bytes:
    return generate_latest(_Fleet(status))


@dataclass(frozen=True)
class _Fleet(Collector):
    status: FleetStatus

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self.status
        failed = bool(status.problem) or any(site.problem for site in status.sites)
        for name, about, value in (
            ("need_attention", "Gateways that need attention.", status.need_attention),
            ("broker_connected", "Whether the hub reaches its broker.", not status.broker_problem),
            ("held", "Whether the fleet is held on its models.", status.held),
            ("release_number", "The number of the current release.", status.release),
            (
                "training_failed",
                "Whether the last training left the fleet or a site with no new model.",
                failed,
            ),
        ):
            yield GaugeMetricFamily(f"glocal_{name}", about, value=float(value))
        yield from _of_gateways(status)


def _of_gateways(status: FleetStatus) -> Iterator[GaugeMetricFamily]:
    gateways = [gateway for gateway in status.gateways if not gateway.revoked]
    sites = {gateway.name: gateway.site or "" for gateway in gateways}
    # One series a kind, from its earliest concern: two sensors may have the same fault.
    concerns = {
        (each.gateway, sites[each.gateway], each.kind, str(each.no_cue).lower()): _unix_s(each.since)
        for each in reversed(status.attention)
    }
    yield _gauge(
        "attention_since_timestamp_seconds",
        "Since when a gateway has needed attention, for each kind of fault.",
        ("gateway", "site", "kind", "no_cue"),
        concerns.items(),
    )
    doing = Counter((sites[gateway.name], gateway.activity) for gateway in gateways)
    yield _gauge("gateways", "Gateways by what they are doing.", ("site", "activity"), doing.items())
    yield _gauge(
        "site_has_own_model",
        "Whether a site has a model of its own.",
        ("site",),
        (((site.name,), site.trained_for == site.name) for site in status.sites),
    )
    yield _gauge(
        "last_contact_timestamp_seconds",
        "When the hub last heard a gateway.",
        ("gateway",),
        (((each.name,), _unix_s(each.last_contact)) for each in gateways if each.last_contact),
    )
    yield _gauge(
        "disk_free_bytes",
        "Free space on a gateway's disk.",
        ("gateway",),
        (((each.name,), each.disk_free_mb * 1e6) for each in gateways if each.disk_free_mb is not None),
    )
    sensors = {(each.name, sensor.name): sensor for each in gateways for sensor in each.sensor_health}
    for name, about, percents in (
        ("battery", "A sensor's charge.", {key: each.battery_percent for key, each in sensors.items()}),
        ("lost", "A sensor's lost samples.", {key: each.lost_percent for key, each in sensors.items()}),
    ):
        ratios = ((key, percent / 100) for key, percent in percents.items() if percent is not None)
        yield _gauge(f"sensor_{name}_ratio", about, ("gateway", "sensor"), ratios)


def _gauge(
    name: str, about: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"glocal_{name}", about, labels=labels)
    for values, number in samples:
        family.add_metric(values, float(number))
    return family


def _unix_s(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()
