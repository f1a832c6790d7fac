import http.client
import json
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from glocal.errors import InputError
from glocal.wire.messages import Health, Hello, Upload, encode
from glocal_hub.intake import Addressed
from glocal_hub.page.server import DEFAULT_ADDRESS, fleet_page, parse_address
from tests.browser import chromium, needs_chromium
from tests.protocol import offline_hub, packed

HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=2</script>\u202e' + "W" * 200

expect.set_options(timeout=60_000)


def fill(hub, size):
    """A synthetic fleet with three models, of which the newest is staged."""
    versions = []
    for seed in range(3):
        if seed == 2:
            hub.hold()
        hub.ask(f"P{seed}", Upload(1, packed(seed)))
        versions.append(hub.work())
    messages = []
    for index in range(size):
        sensors = ("ankle", "thigh", "trunk")[index % 7 // 5 * 2 :]
        model = versions[index % 9 != 4] if index % 31 != 30 else None
        health = Health("1.0.0", sensors, 90 if index == 500 else 900 + index * 37, model, index % 50 == 13)
        messages += [Addressed(f"P{index}", encode(Upload(1, packed(index % 3))))]
        messages += [Addressed(f"P{index}", encode(Hello(health)))]
    hub.intake.answer(messages)
    hub.db.rows("UPDATE gateways SET contact_utc = ? - id * 700 WHERE id % 4 = 0", time.time())


@pytest.fixture
def hub(tmp_path):
    with offline_hub(tmp_path) as hub:
        yield hub


def request(url, path, host=None, method="GET"):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request(method, path, headers={} if host is None else {"Host": host})
    with connection.getresponse() as response:
        return response.status, response.read()


def test_the_page_only_reads_and_only_under_its_own_address(hub):
    assert parse_address(DEFAULT_ADDRESS)[0] == parse_address("0")[0] == "127.0.0.1"
    hub.ask("P1", Upload(1, packed(1)))
    with fleet_page(hub.state, parse_address("0")) as url:
        assert json.loads(request(url, "/status.json", "localhost:9")[1])["gateways"][0]["name"] == "P1"
        for host in ("rebound.example", "127.0.0.1.rebound.example", "localhost.rebound.example", "[", ""):
            status, body = request(url, "/status.json", host)
            assert (status, b"P1" in body) == (421, False)
        for path in ("/signing.key", "/../hub.db", "/server.py"):
            assert request(url, path)[0] == 404
        assert request(url, "/status.json", method="POST")[0] == 501


def test_a_busy_port_moves_the_page(hub):
    with (
        fleet_page(hub.state, parse_address("0")) as first,
        fleet_page(hub.state, parse_address(str(urlsplit(first).port))) as second,
    ):
        assert second != first
        assert request(second, "/")[0] == 200


@pytest.mark.parametrize("text", ["", "host", "1:2:x", "70000", "-1", "²"])
def test_a_wrong_address_is_refused(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        parse_address(text)


@needs_chromium
def test_a_thousand_gateways_and_hostile_text_in_a_browser(hub):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        rows = page.locator("#gateways tbody tr")
        with fleet_page(hub.state, parse_address("0")) as url:
            page.goto(url)
            expect(rows).to_have_text(["No gateway has connected yet."])

            fill(hub, 1000)
            hub.ask("W" * 64, Hello(Health("W" * 64, (), 0, problem=HOSTILE)))
            expect(page.locator("#range")).to_have_text("1\N{EN DASH}15 of 1,001")
            expect(page.locator("#notices")).to_contain_text(hub.status().staged)
            expect(page.locator("#models .badge")).to_have_text(["staged", "released", "earlier"])
            expect(page.locator("#gateways bdi").filter(has_text="script")).to_have_text(HOSTILE)
            assert (page.title(), page.locator("main img, main script").count()) == ("Glocal fleet", 0)
            assert page.locator("#gateways").bounding_box()["width"] < 1360

            page.get_by_role("button", name="Need attention").click()
            expect(rows.locator(".name")).to_have_text(["P500", "W" * 64])
            page.get_by_role("button", name="All").click()
            page.get_by_role("button", name="Gateway").click()
            page.get_by_role("button", name="Next").click()
            expect(rows.first.locator(".name")).to_have_text("P15")

            page.get_by_role("searchbox").fill("p777")
            hub.ask("P777", Hello(Health("2.0.0", ("trunk",), 5000)))
            expect(rows).to_contain_text(["2.0.0"])
            expect(page.get_by_role("searchbox")).to_be_focused()
            assert faults == []
        expect(page.get_by_role("status")).to_contain_text("does not answer")
        expect(rows).to_contain_text(["P777"])
