"""What earlier releases wrote must still be read. tests/fixtures/make_hub.py made these files."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from glocal.errors import InputError, StateError
from glocal.features.stream import labelled_windows
from glocal.models.runtime import read_onnx
from glocal.wire.messages import Hello, Resync, Withdraw, decode_request, digest, encode
from glocal.wire.signing import sign, verify
from glocal_hub.cli import main
from glocal_hub.training import retrain
from glocal_sim.synthetic import synthetic_wearer
from tests.fixtures.make_hub import FIXTURES, HEALTH, KEY, NONCE, write_key
from tests.protocol import offline_hub


def message(name):
    return (FIXTURES / "messages-1" / f"{name}.bin").read_bytes()


@pytest.fixture
def state(tmp_path):
    state = shutil.copytree(FIXTURES / "hub-1", tmp_path / "hub")
    write_key(state)
    return state


def test_requests_of_format_1_keep_their_meaning_and_their_bytes():
    assert decode_request(message("hello")) == Hello(HEALTH, nonce=NONCE)
    assert decode_request(message("withdraw")) == Withdraw(nonce=NONCE)
    assert isinstance(decode_request(message("resync")), Resync)
    for name in ("hello", "upload", "withdraw", "resync"):
        assert encode(decode_request(message(name))) == message(name)


def test_the_hubs_messages_of_format_1_keep_their_meaning_and_their_bytes():
    receipt, _ = verify(message("receipt"), KEY.public_key())
    assert (receipt.gateway, receipt.answers, receipt.sequence) == ("P1", digest(message("upload")), 1)
    assert receipt.upload == digest(decode_request(message("upload")).contribution)
    release, signed = verify(message("release"), KEY.public_key())
    assert (release.number, len(release.kept), len(release.tombstones)) == (3, 2, 1)
    assert (sign(receipt, KEY), sign(release, KEY, signed.model)) == (message("receipt"), message("release"))


def test_a_newer_message_is_refused():
    with pytest.raises(InputError, match="format 2"):
        decode_request(b"GL\x02" + message("hello")[3:])


def test_a_hub_of_format_1_carries_on(state):
    with offline_hub(state) as hub:
        status = hub.status()
        assert (status.held, status.withdrawn, status.gateways[0].sensors) == (True, ["P2"], HEALTH.sensors)
        assert [model.stage for model in status.models] == ["staged", "released"]
        assert hub.ask("P2", message("upload")).withdrawn
        assert hub.ask("P4", message("upload")).refusal is None
        assert retrain(hub.db).model.contributors == ("P1", "P3", "P4")


def test_a_model_of_format_1_still_detects():
    model = read_onnx(FIXTURES / "model-1" / "model.onnx")
    windows = labelled_windows([synthetic_wearer(1, minutes=5)], model.method)
    assert roc_auc_score(windows.label, model.score(windows)) > 0.9


@pytest.mark.parametrize("command", [["run", "--port", "0", "--page", "off"], ["status"], ["forget", "P1"]])
def test_a_newer_hub_is_refused_and_left_untouched(state, command):
    with closing(sqlite3.connect(state / "hub.db")) as db:
        db.execute("PRAGMA user_version = 2")
    before = {path.name: path.read_bytes() for path in state.iterdir()}
    done = CliRunner().invoke(main, [*command, "--state", str(state)])
    assert (done.exit_code, "Upgrade Glocal" in done.stderr) == (StateError.exit_code, True)
    assert {path.name: path.read_bytes() for path in state.iterdir()} == before
