import json
import subprocess

import numpy as np
import pytest

from glocal.methods import DEFAULT, METHODS
from glocal.wire.broker import parse_broker
from glocal.wire.signing import ensure_signing_key
from glocal.wire.vectors import pack_contribution, unpack_contribution
from glocal_sim.fleet import crowd, population
from glocal_sim.fleet.load import run_load
from glocal_sim.processes import glocal_command
from tests.brokers import needs_mosquitto


@pytest.fixture
def few_founders(monkeypatch):
    monkeypatch.setattr(population, "FOUNDERS", len(population.KITS))
    monkeypatch.setattr(population, "MINUTES", 3)


def uploads(size, method=DEFAULT, seed=0):
    return {name: pack_contribution(each, method) for name, each in population.population(size, method, seed)}


@pytest.mark.usefixtures("few_founders")
@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_uploads_are_distinct_valid_and_fixed_by_the_seed(method):
    made = uploads(60, method)
    assert len(set(made.values())) == 60
    assert all(np.unique(unpack_contribution(data, method).label).size == 2 for data in made.values())
    assert made == uploads(60, method) != uploads(60, method, seed=1)


@needs_mosquitto
def test_a_small_fleet_loses_nothing():
    load = json.loads(subprocess.check_output(glocal_command("sim", "fleet", "--gateways", 30, "--json")))
    assert (load["gateways"], load["lost"], load["synthetic"]) == (30, 0, True)
    assert load["contributors"] >= 28
    assert load["retrain_s"] > 0
    assert load["hub_peak_mb"] > 50


@needs_mosquitto
@pytest.mark.usefixtures("few_founders")
def test_an_upload_that_the_hub_does_not_keep_counts_as_lost(tmp_path):
    load = run_load(uploads(3) | {"broken": b"no upload"}, DEFAULT, tmp_path)
    assert (load.gateways, load.lost) == (4, 1)


def test_the_load_stops_by_itself_when_no_hub_answers(mosquitto_url, tmp_path, monkeypatch):
    monkeypatch.setattr(crowd, "SILENCE_S", 0.05)
    key = ensure_signing_key(tmp_path).public_key()
    with crowd.Crowd(parse_broker(mosquitto_url), key, {"A": b"upload"}) as senders:
        senders.upload()
    assert senders.resent == crowd.MAX_SILENCES - 1
