"""Every download here is from a server on loopback that the test starts."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from glocal_sim import daphnet
from glocal_sim.cli import main
from tests.exports import daphnet_text, daphnet_zip


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        if self.server.length:
            self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.length = 0, 200, None
        server.body = daphnet_zip(tmp_path / "served.zip").read_bytes()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(server, *flags):
    return CliRunner().invoke(
        main, ["fetch", "--url", f"http://127.0.0.1:{server.server_port}/d.zip", *flags]
    )


def test_download_is_kept_and_not_repeated(server):
    assert daphnet.stored_daphnet() is None
    server.length = len(server.body)
    assert fetch(server).stdout == fetch(server).stdout == f"{daphnet.stored_daphnet()}\n"
    assert daphnet.stored_daphnet().read_bytes() == server.body
    assert server.requests == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda good, folder: {"status": 404}, "Not Found"),
        (lambda good, folder: {"body": good[:9000], "length": len(good)}, "bytes early"),
        (lambda good, folder: {"body": b"<html>Please sign in</html>"}, "not a whole zip"),
        (lambda good, folder: {"body": good[:9000] + b"?!" + good[9002:]}, "nothing was kept"),
        (
            lambda good, folder: {"body": daphnet_zip(folder / "z", daphnet_text()[:-9]).read_bytes()},
            "cut short",
        ),
        (lambda good, folder: {"body": bytes(1_500_000)}, "over the limit"),
        (
            lambda good, folder: {"body": daphnet_zip(folder / "z", "0" * 2_000_000).read_bytes()},
            "unpacks to over",
        ),
    ],
)
def test_failed_download_leaves_the_stored_copy_and_nothing_else(
    server, tmp_path, monkeypatch, fault, message
):
    monkeypatch.setattr(daphnet, "MAX_DOWNLOAD_MB", 1)
    monkeypatch.setattr(daphnet, "MAX_UNPACKED_MB", 1)
    good = server.body
    fetch(server)
    vars(server).update(fault(good, tmp_path))
    result = fetch(server, "--force")
    assert (result.exit_code, result.stdout) == (4, "")
    assert message in result.stderr
    assert [path.read_bytes() for path in daphnet.daphnet_path().parent.iterdir()] == [good]


def test_path_is_not_taken_for_an_address(server, tmp_path):
    result = CliRunner().invoke(main, ["fetch", "--url", (tmp_path / "served.zip").as_uri()])
    assert result.exit_code == 3
    assert "not a web address" in result.stderr
