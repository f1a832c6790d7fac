"""State folders written by other releases."""

import shutil
from pathlib import Path

import pytest

from glocal_edge.store.decisions import read_trace
from tests.gateways import Gateway, unlabelled, wearer


@pytest.fixture
def gateway(tmp_path):
    return Gateway(shutil.copytree(Path(__file__).parents[1] / "fixtures" / "gateway-1", tmp_path / "state"))


def test_a_folder_of_format_1_opens_whole(gateway):
    status = gateway.status()
    assert [(each["live"], each["stored_s"], each["labelled_s"]) for each in status["recordings"]] == [
        (False, 60, 60),
        (True, 60, 0),
    ]
    assert status["model"]["kind"] == "global"
    assert status["upload"]["pending"]
    assert [mark["time_s"] for mark in status["marks"]] == [12.5]
    assert len(gateway.json("episodes")) == status["episodes"] > 0
    with gateway.open() as db:
        assert len(read_trace(db, 2)) == 120


def test_after_a_change_of_features_the_service_retrains_from_the_samples(gateway):
    with gateway.open() as db:
        current = db.value("SELECT trained_features FROM wearer").encode()
        retired = current[:-1] + b"0"
        db.rows("UPDATE wearer SET trained_features = ?", retired.decode())
        db.rows(
            "UPDATE exchange SET outbox = ?",
            db.value("SELECT outbox FROM exchange").replace(current, retired),
        )
        for role, data in db.rows("SELECT role, data FROM models"):
            db.rows("UPDATE models SET data = ? WHERE role = ?", data.replace(current, retired), role)
    before = gateway.status()
    assert before["untrained"]

    with gateway.serving() as service:
        service.wait(lambda beat: beat.model, "a model")
        service.send(unlabelled(wearer(3, 1)))
        assert service.decisions()[-1]["score"] is not None
    after = gateway.status()
    assert after["model"]["kind"] == "local"
    assert after["upload"]["digest"] != before["upload"]["digest"]
    assert after["labelled_s"] == before["labelled_s"]


def test_a_newer_format_is_refused_and_left_untouched(gateway):
    with gateway.open() as db:
        db.rows("PRAGMA user_version = 3")
    before = (gateway.state / "gateway.db").read_bytes()
    assert "Upgrade" in gateway("forget", status=5).stderr
    assert "Upgrade" in gateway.run_through(wearer(3, 1)[:1], status=5)[1]
    assert (gateway.state / "gateway.db").read_bytes() == before
