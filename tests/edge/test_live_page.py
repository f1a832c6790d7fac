"""`run --page`, in Chromium at a phone's size."""

import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from glocal.errors import InputError
from glocal_edge.page.server import page_address
from glocal_sim.processes import wait_until
from tests.browser import HOSTILE, chromium, needs_chromium
from tests.live_runs import SECRET, Rig, walk

COLOURED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .filter((red, at, pixels) => at % 4 == 0 && pixels[at + 2] > red + 80).length"""


def status_of(url, method="GET"):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=20)) as connection:
        connection.request(method, parts.path)
        return connection.getresponse().status


@pytest.mark.slow
@needs_chromium
def test_whoever_fits_a_sensor_sees_it_work_and_can_try_the_cue(tmp_path):
    rig, samples, tried = Rig(tmp_path), walk(60, ("left_ankle", "trunk", "left_wrist")), tmp_path / "tried"
    samples.accel_g[:, 1] = [0, 0, 1]
    (tmp_path / "gateway.toml").write_text(f"[cue]\ncommand = ['touch', '{tried}']")
    inputs = ("-", f"right_ankle=/nowhere/{HOSTILE}")
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        page, errors, requests = browser.new_page(viewport={"width": 360, "height": 740}), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        with rig.serving(*inputs, options=("--config", tmp_path / "gateway.toml", "--page")) as service:
            url = re.search(r"page is at (http://127\.0\.0\.1:\d+/\w{16,}/)", service.log.read_text())[1]
            origin = url.rsplit("/", 2)[0]
            assert [
                status_of(origin),
                status_of(f"{origin}/view.json"),
                status_of(f"{origin}/try", "POST"),
            ] == [404] * 3
            assert [status_of(url[:-1]), status_of(f"{url}try")] == [200, 404]
            page.goto(url)
            expect(page.locator("#verdict")).to_have_text("No decision")
            assert not tried.exists()
            page.get_by_label("Sound it here too").check()
            page.get_by_role("button", name="Try the cue").click()
            wait_until(tried.exists, "the cue's command")

            # A few samples at a time, so that the input does not fall silent before the page has looked.
            sent = 20 * 64
            service.send(samples[:sent])
            states = ["Working", "Flat", "Not scored", "Waiting"]
            while page.locator(".sensor .badge, #verdict").all_inner_texts() != ["Freeze: cue on", *states]:
                assert sent < 26 * 64, page.inner_text("body")
                service.send(samples[sent : (sent := sent + 4)])
                page.wait_for_timeout(200)
            drawn = [canvas.evaluate(COLOURED) for canvas in page.locator(".sensor canvas").all()]
            assert drawn[0] > 300 > 0 == drawn[3]
            assert HOSTILE in page.locator(".note").last.inner_text()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            expect(page.locator(".sensor .badge").first).to_have_text("No signal")
            expect(page.locator("#verdict")).to_have_text("No decision")
        expect(page.locator("#link")).to_have_text("The gateway does not answer")
    assert (errors, [each for each in requests if not each.startswith(url)]) == ([], [])
    assert rig.gateway.status()["episodes"] == 1


def test_an_address_is_loopback_and_has_a_new_secret_unless_it_says_otherwise():
    first, second = page_address("8471"), page_address("0.0.0.0:8471")
    assert (first.host, first.port, second.host) == ("127.0.0.1", 8471, "0.0.0.0")
    assert first.secret != second.secret
    assert page_address(f"http://[::1]:8471/{SECRET}/").secret == SECRET
    for wrong in ("on", "99999", "8471/short", "https://127.0.0.1:1"):
        with pytest.raises(InputError, match="as in http://"):
            page_address(wrong)
