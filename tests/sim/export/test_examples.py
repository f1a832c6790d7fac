"""The web page in Chromium, and the firmware in QEMU."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from glocal_sim.export.checking import agreement, faulty_walk
from glocal_sim.synthetic import synthetic_wearer
from tests.browser import HOSTILE, needs_chromium
from tests.devices import Firmware, needs_arm, needs_npm_packages, run_in_browser, web_page
from tests.gateways import saved

SENSORS = ("left_ankle",)
KB = 1024
expect.set_options(timeout=60_000)


@needs_arm
@pytest.mark.slow
def test_the_firmware_decides_as_the_gateway_does_within_its_budget(ankle_setup, ankle_export, tmp_path):
    code, walk = ankle_export.code, faulty_walk(SENSORS)
    firmware = Firmware(code, tmp_path / "firmware")
    assert agreement(firmware.run, ankle_setup, walk).good
    assert 50_000 < firmware.instructions <= 1_000_000
    assert 0.85 * code.flash_bytes < firmware.flash_bytes() <= code.flash_bytes <= 96 * KB
    assert 0.85 * code.stack_bytes < firmware.stack_bytes <= code.stack_bytes <= 16 * KB - code.state_bytes

    walk = synthetic_wearer(4, 1, SENSORS)
    script = [sys.executable, "record.py", saved(tmp_path / "walk.csv", walk), *SENSORS]
    subprocess.run(script, cwd=firmware.folder, check=True)
    assert agreement(lambda _: firmware.run(), ankle_setup, walk).other_cues == 0


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("web") / "site"


@pytest.fixture(scope="module")
def page(ankle_export, site):
    with web_page(ankle_export.onnx, site, viewport={"width": 360, "height": 740}) as page:
        yield page


def drop(page, name, text):
    files = (
        "([text, name]) => { const t = new DataTransfer(); t.items.add(new File([text], name)); return t; }"
    )
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(files, [text, name])})


MOVE = """(rows) => rows.forEach(([ms, x, y, z]) => {
  const event = new DeviceMotionEvent("devicemotion", { accelerationIncludingGravity: { x, y, z } });
  dispatchEvent(Object.defineProperty(event, "timeStamp", { value: ms }));
})"""


@needs_chromium
@needs_npm_packages
class TestThePage:
    def test_onnxruntime_web_decides_as_the_gateway_does(self, page, site, ankle_setup):
        assert agreement(partial(run_in_browser, page, site), ankle_setup, faulty_walk(SENSORS)).good

    def test_a_dropped_csv_with_a_gap_and_empty_cells(self, page, ankle_setup, tmp_path):
        walk = synthetic_wearer(4, 3, ("trunk", *SENSORS))
        walk.accel_g[:] = walk.accel_g.round(4)
        walk.accel_g[3000:3300, 1] = np.nan
        walk = walk[np.r_[:6010, 6200 : len(walk)]]
        text = saved(tmp_path / "walk.csv", walk).read_text()
        drop(page, HOSTILE, "\ufeff" + text.upper().replace(",", ";").replace("\n", "\r\n") + ";;\r\n")
        expect(page.locator("#cue")).to_contain_text("Cues:")
        with page.expect_download() as download:
            page.click("#save")
        time_s, score, cue = np.genfromtxt(download.value.path(), delimiter=",", skip_header=1).T
        expected = ankle_setup.detector().push(walk.with_sensors(SENSORS))
        np.testing.assert_allclose(np.c_[time_s, score], np.c_[expected.time_s, expected.score], atol=0.01)
        assert cue.tolist() == expected.cue.tolist()
        assert HOSTILE in page.inner_text("#span")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    @pytest.mark.parametrize(
        ("row", "said"),
        [
            ("{s},0,9.8,0.1", "in g, with gravity"),
            ("{s},0,0.02,0.01", "in g, with gravity"),
            ("{ms},0,1,0", "time_s in seconds"),
            ('{s},0,"0,98",0', "decimal point"),
            (",0,1,0", "has no time_s"),
        ],
    )
    def test_a_csv_that_it_would_misread_is_refused(self, page, row, said):
        rows = [row.format(s=n / 64, ms=n * 1000 / 64) for n in range(300)]
        drop(page, "walk.csv", "\n".join(["time_s,left_ankle_x_g,left_ankle_y_g,left_ankle_z_g", *rows]))
        expect(page.locator("#problem")).to_contain_text(said)
        expect(page.locator("#save")).to_be_hidden()

    def test_a_csv_of_other_sensors_is_refused(self, page):
        drop(page, "walk.csv", "time_s,trunk_x_g,trunk_y_g,trunk_z_g\n0,0,1,0")
        expect(page.locator("#problem")).to_contain_text("left_ankle_x_g")

    def test_a_phone_at_60_hz_cues_in_a_freeze_and_stops_when_motion_does(self, page, ankle_setup):
        decisions = ankle_setup.detector().push(synthetic_wearer(1, 2, SENSORS))
        walk = synthetic_wearer(1, 2, SENSORS, rate_hz=60)
        rows = np.c_[walk.time_s * 1000, walk.accel_g[:, 0] * 9.80665]
        frozen_s = decisions.time_s[np.nanargmax(decisions.score)]
        page.click("#start")
        expect(page.locator("#span")).to_contain_text("last minute")
        # Each text is noted as it is shown, since the next may replace it before a slow test looks.
        page.evaluate(
            "shown = []; new MutationObserver(() => shown.push(cue.innerText)).observe(cue, {childList: 1})"
        )
        page.evaluate(MOVE, rows[walk.time_s < frozen_s + 0.1].tolist())
        page.wait_for_function("shown.at(-1) === 'No signal' && shown.includes('Cue on')")
        shown = page.evaluate("shown")
        assert list(dict.fromkeys(shown)) == ["Waiting for 4 s of signal", "Cue off", "Cue on", "No signal"]
        page.click("#start")
        expect(page.locator("#cue")).to_have_text("Stopped")
