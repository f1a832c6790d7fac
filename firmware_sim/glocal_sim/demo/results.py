"""What a run of the demo found: as data, as summary.json and in words."""

from dataclasses import dataclass
from typing import Any

from glocal.programs.console import table
from glocal_hub.status import FleetStatus, GatewayStatus
from glocal_sim.demo.wearers import HELD_OUT_SHARE, Wearer
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.measures import Measures
from glocal_sim.evaluation.tables import HEADLINE, rows_of

SUMMARY_VERSION = 1


@dataclass(frozen=True)
class Results:
    synthetic: bool
    method: str
    wearers: tuple[Wearer, ...]
    fleet: FleetStatus
    """The hub's status once it had trained on every upload."""

    model_version: str
    onnx: bytes

    held_out: dict[str, Grid]
    """By patient, on the wearer's own clock: the truth, and what the gateway decided."""

    measures: Measures
    """Over all of `held_out`. Empty if it is."""

    elapsed_s: float

    def upload_of(self, wearer: Wearer) -> GatewayStatus:
        return next(gateway for gateway in self.fleet.gateways if gateway.name == wearer.gateway)


def summarise(results: Results) -> dict[str, Any]:
    wearers = results.wearers
    return {
        "version": SUMMARY_VERSION,
        "synthetic": results.synthetic,
        "method": results.method,
        "patients": {wearer.gateway: wearer.patient for wearer in wearers},
        "uplink_bytes": {wearer.gateway: results.upload_of(wearer).upload_bytes for wearer in wearers},
        "raw_bytes": {wearer.gateway: wearer.raw_bytes for wearer in wearers},
        "suspects": results.fleet.suspects,
        "model_version": results.model_version,
        "model_bytes": len(results.onnx),
        "held_out_share": HELD_OUT_SHARE,
        "held_out": results.measures,
        "elapsed_s": round(results.elapsed_s, 1),
    }


def describe(results: Results) -> str:
    kind = "synthetic wearer" if results.synthetic else "patient"
    return "\n".join(
        [
            _describe_uploads(results),
            "",
            f"Model {results.model_version} ({results.method} method): {len(results.onnx):,} bytes.",
            "",
            f"With it, a new gateway scored the last {HELD_OUT_SHARE:.0%} of each {kind}'s labelled time.",
            "That trained nothing, but their earlier time did: `glocal-sim evaluate` scores new patients.",
            _describe_measures(results.measures),
        ]
    )


def _describe_uploads(results: Results) -> str:
    rows = [("gateway", "raw bytes", "sent bytes", "vectors", "")]
    raw_bytes = sent_bytes = 0
    for wearer in results.wearers:
        upload = results.upload_of(wearer)
        left_out = upload.refusal or upload.suspect
        note = f"left out of the model: {left_out}" if left_out else ""
        rows.append(
            (upload.name, f"{wearer.raw_bytes:,}", f"{upload.upload_bytes:,}", str(upload.vectors), note)
        )
        raw_bytes, sent_bytes = raw_bytes + wearer.raw_bytes, sent_bytes + upload.upload_bytes
    share = f"The uploads are {sent_bytes / raw_bytes:.1%} of the raw samples, at 16 bits an axis."
    return f"{table(rows)}\n{share}"


def _describe_measures(measures: Measures) -> str:
    if not measures:
        return "It is too short to score."
    return table(rows_of("", {"held out": measures}, [*HEADLINE, "episodes", "hours"]))
