import http.client
import json
import re
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from glocal.errors import InputError
from glocal.wire.messages import Hello, SensorHealth, Upload, encode
from glocal_hub import sites
from glocal_hub.intake import Addressed
from glocal_hub.page.server import DEFAULT_ADDRESS, fleet_page, parse_address
from glocal_hub.status import iso
from glocal_hub.store import model_for, standing
from glocal_sim.processes import free_port, mosquitto, wait_until
from tests.brokers import needs_mosquitto
from tests.browser import chromium, needs_chromium
from tests.hubs import hub_process, status_of, uplink
from tests.protocol import MemoryState, health, offline_hub, packed

HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=2</script>\u202e' + "W" * 200

SINCE = "glocal_attention_since_timestamp_seconds"

expect.set_options(timeout=60_000)


TROUBLED = {
    "P212": {},  # silent
    "P140": {"sensors": [SensorHealth("trunk", "dead")]},
    "P066": {"sensors": [SensorHealth("left_ankle", "dead"), "right_ankle", "trunk"]},
    "P251": {"sensors": [SensorHealth("right_ankle", "wrong_scale"), "left_ankle"]},
    "P019": {"can_record": False, "disk_free_mb": 4},
    "P173": {"sensors": [SensorHealth("ankle", "working", battery_percent=8, lost_percent=12)]},
    "P098": {"damaged": 3},
}
"""Most urgent first."""


def fill(hub, size):
    """A synthetic fleet at three sites, of which one has no labels. It is held, with newer models staged."""
    site_of = {f"P{index:03}": ("North", "South", "West")[index % 3] for index in range(size)}
    with hub.db.transaction():
        for name, site in site_of.items():
            sites.assign(hub.db, name, site)
    for seed in (0, 1, 3):
        if seed == 3:
            hub.hold()
        hub.ask(f"P{seed:03}", Upload(1, packed(seed)))
        hub.work()
    released, messages = standing(hub.db).released, []
    for index, (name, site) in enumerate(site_of.items()):
        usual = {"model": model_for(released, site), "disk_free_mb": 9000 + index * 37, "software": "0.2.0"}
        usual |= {"detector": ("hub", "blend", "own")[index % 7 // 3], "pinned": index % 50 == 13}
        if index % 20 == 5:
            usual |= {"sensors": [], "live": False, "has_run_live": False, "model": None, "detector": "own"}
        messages.append(Addressed(name, encode(Hello(health(**usual | TROUBLED.get(name, {}))))))
    hub.intake.answer(messages)
    hub.db.rows("UPDATE gateways SET contact_utc = ? WHERE name = 'P212'", time.time() - 7500)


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


def test_metrics_give_the_facts_of_status_under_the_names_that_the_alert_rules_use(hub):
    fill(hub, 300)
    sites.assign(hub.db, "P066", 'a "b"\\')
    with fleet_page(hub.state, parse_address("0")) as url:
        families = text_string_to_metric_families(request(url, "/metrics")[1].decode())
    samples = {family.name: family.samples for family in families}
    assert samples["glocal_need_attention"][0].value == len(TROUBLED)
    flagged = {(each.labels["gateway"], each.labels["kind"]): each for each in samples[SINCE]}
    assert {key: iso(each.value) for key, each in flagged.items()} == {
        (concern.gateway, concern.kind): concern.since for concern in hub.status().attention
    }
    assert flagged["P066", "dead_sensor"].labels["site"] == 'a "b"\\'
    assert [each.value for each in samples["glocal_sensor_battery_ratio"]] == [0.08]
    rules = (Path(__file__).parents[2] / "deploy" / "glocal-alerts.yml").read_text()
    assert {SINCE} < set(re.findall(r"glocal_\w+", rules)) <= samples.keys()
    assert set(re.findall(r'no_cue="(\w+)"', rules)) == {each.labels["no_cue"] for each in samples[SINCE]}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    with offline_hub(tmp_path_factory.mktemp("hub")) as hub, fleet_page(hub.state, parse_address("0")) as url:
        fill(hub, 300)
        yield SimpleNamespace(url=url, status=hub.status())


@contextmanager
def opened(browser, url, width=1366, height=768):
    """The page, with a clock that the test can wind on."""
    with browser.new_page(viewport={"width": width, "height": height}) as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.clock.install()
        page.goto(url)
        yield page
        assert faults == []


def polled(page, after_ms=3000):
    """Once the page has drawn its last answer, it asks again."""

    def asks():
        page.clock.fast_forward(after_ms)
        return requests

    requests = []
    page.once("request", lambda request: requests.append(request))
    wait_until(asks, "the page to ask again")


NAMES_ON_SCREEN = """[...document.querySelectorAll('span.name')]
    .filter((name) => name.getBoundingClientRect().top < innerHeight).map((name) => name.textContent)"""
FITS = """[...document.querySelectorAll('#gateways td, #visits p')]
    .every((each) => each.getBoundingClientRect().right <= innerWidth)"""


@needs_chromium
@pytest.mark.parametrize("screen", [(1366, 768), (1920, 1080), (375, 667)])
def test_the_first_screen_of_300_gateways_names_only_those_that_need_a_visit(browser, crowded, screen):
    with opened(browser, crowded.url, *screen) as page:
        expect(page.locator("#visits .name")).to_have_text(list(TROUBLED))
        expect(page.get_by_role("heading", name="7 of 300 gateways need attention")).to_be_in_viewport()
        shown = page.evaluate(NAMES_ON_SCREEN)
        assert shown == list(TROUBLED)[: max(4, len(shown))]
        for line, concern in zip(page.locator("#visits p").all(), crowded.status.attention, strict=True):
            assert f"{concern.what} {concern.remedy}".replace("`", "") in line.inner_text()
        expect(page.locator("#visits li").first).to_contain_text("for 2 h")
        assert "`" not in page.inner_text("main")
        assert page.evaluate(FITS)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@needs_chromium
def test_finding_a_gateway(browser, crowded):
    with opened(browser, crowded.url) as page:
        names, search = page.locator("#gateways span.name"), page.get_by_role("searchbox")
        expect(page.locator("#range")).to_have_text("1\N{EN DASH}15 of 300")
        expect(page.locator("#notices")).to_contain_text(crowded.status.staged)
        expect(page.locator("#sites li").last).to_contain_text("trained for the whole fleet")
        page.get_by_role("button", name="Gateway", exact=True).click()
        page.get_by_role("button", name="Next").click()
        expect(names.first).to_have_text("P015")

        search.fill(crowded.status.model[:2])
        assert all(crowded.status.model[:2] in name for name in names.all_inner_texts())
        search.fill(crowded.status.model[:6])
        expect(names.first).to_have_text("P002")
        search.fill("66")
        page.reload()
        expect(names).to_have_text(["P066", "P166", "P266"])
        page.get_by_role("button", name="Need attention").click()
        expect(page.locator("#hint")).to_contain_text("hides 2")
        page.get_by_role("button", name="Show all").click()
        expect(names).to_have_count(3)

        search.fill("P005")
        expect(page.locator("#gateways tbody")).to_contain_text(re.compile("its own.*connects.*not started"))


@needs_chromium
def test_hostile_text_stays_text_and_long_names_are_shown_whole(browser, hub):
    with fleet_page(hub.state, parse_address("0")) as url, opened(browser, url, 375, 667) as page:
        expect(page.locator("#gateways tbody")).to_have_text("No gateway has connected yet.")
        page.get_by_role("searchbox").fill("w")
        for last in "AB":
            sites.assign(hub.db, "W" * 63 + last, "<img src=x>")
            hub.ask("W" * 63 + last, Hello(health(software="W" * 64, problem=HOSTILE)))
        polled(page)
        expect(page.locator("#visits bdi").filter(has_text="script")).to_have_text([HOSTILE] * 2)
        expect(page.get_by_role("searchbox")).to_be_focused()
        assert (page.title(), page.locator("main img, main script").count()) == ("(2) Glocal fleet", 0)
        for width in (375, 1366):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate(FITS)
            assert page.locator(".who").evaluate_all(
                "all => all.every((x) => x.scrollWidth <= x.clientWidth)"
            )


@needs_chromium
@needs_mosquitto
def test_the_page_of_a_real_hub_says_when_its_facts_cannot_be_trusted(browser, tmp_path):
    port = free_port()
    with ExitStack() as stack:
        with mosquitto(tmp_path / "broker", port):
            hub = stack.enter_context(hub_process(tmp_path / "hub", "--broker", f"mqtt://127.0.0.1:{port}"))
            with uplink(hub, "P1", MemoryState()) as link:
                link.settle(60)
            page = stack.enter_context(opened(browser, status_of(hub.state).page))
            state, contact = page.get_by_role("status"), page.locator("td.contact")
            expect(state).to_have_text("Live")
        hub.until(lambda now: now.broker_problem, "the hub to miss its broker")
        polled(page)
        expect(state).to_have_text("Cut off")
        expect(state).to_have_class(re.compile("bad"))

        with closing(sqlite3.connect(hub.state / "hub.db")) as db:
            db.execute("PRAGMA user_version = 99")
        polled(page)
        expect(page.locator("#alarms")).to_contain_text("has format 99")

        hub.process.kill()
        hub.process.wait()
        polled(page, after_ms=600_000)
        expect(state).to_contain_text("does not answer")
        expect(contact).to_contain_text(" ago")
