"""The two examples, built around an exported detector and run as their reader would run them."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from tests.browser import chromium

WEB, FIRMWARE = (Path(__file__).parents[1] / "examples" / name for name in ("web", "firmware"))
CORTEX_M4F = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-O2"]

needs_arm = pytest.mark.skipif(
    not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")),
    reason="no Cortex-M tools (apt install gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm)",
)
needs_npm_packages = pytest.mark.skipif(
    not (WEB / "node_modules").is_dir(), reason="run: npm install --prefix examples/web"
)


def write_c(code, folder):
    (folder / f"{code.name}.c").write_text(code.source)
    (folder / f"{code.name}.h").write_text(code.header)


class Firmware:
    def __init__(self, code, folder):
        self.folder = shutil.copytree(FIRMWARE, folder, ignore=shutil.ignore_patterns("*.elf", "*.f32"))
        write_c(code, folder)

    def run(self, hops_g=None):
        """On these hops, or on the folder's recording.f32."""
        if hops_g is not None:
            hops_g.astype("<f4").tofile(self.folder / "recording.f32")
        done = subprocess.run(["make", "-s", "run"], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.instructions, self.stack_bytes = map(
            int, re.findall(r"(\d+) (?:instructions|bytes)", done.stderr)
        )
        score, cue = np.genfromtxt(done.stdout.splitlines()[1:], delimiter=",").T
        return score, cue > 0

    def flash_bytes(self):
        """Of the detector and all that it takes from libm and libc, linked with nothing else."""
        link = ["-specs=nano.specs", "-nostartfiles", "-Wl,--gc-sections,-e,detector_step", "-lm"]
        subprocess.run([*CORTEX_M4F, "detector.c", *link, "-o", "alone.elf"], cwd=self.folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", self.folder / "alone.elf"], text=True)
        text, data = sizes.splitlines()[1].split()[:2]
        return int(text) + int(data)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def web_page(onnx, folder, **options):
    """The example with this detector beside it. It must ask for nothing from elsewhere, and throw nothing."""
    shutil.copytree(WEB, folder, ignore=shutil.ignore_patterns("node_modules"))
    (folder / "node_modules").symlink_to(WEB / "node_modules")
    (folder / "detector.onnx").write_bytes(onnx)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server,
        chromium() as browser,
    ):
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        address, page, requests, errors = (
            f"http://127.0.0.1:{server.server_port}/",
            browser.new_page(**options),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        try:
            page.goto(address)
            page.wait_for_selector("#start:enabled, #problem:visible", timeout=120_000)
            yield page
        finally:
            server.shutdown()
        assert ([url for url in requests if address not in url], errors) == ([], [])


_RUN = """async () => {
  const { Detector } = await import("./detector.js");
  const detector = await Detector.load(new Uint8Array(await (await fetch("detector.onnx")).arrayBuffer()));
  const hops = new Float32Array(await (await fetch("hops.f32", { cache: "no-store" })).arrayBuffer());
  const size = detector.about.sensors.length * 96, rows = [];
  for (let start = 0; start < hops.length; start += size) {
    const { score, cue } = await detector.step(hops.slice(start, start + size));
    rows.push([score, +cue]);
  }
  return JSON.stringify(rows);
}"""


def run_in_browser(page, folder, hops_g):
    """Through the example's detector.js alone."""
    (folder / "hops.f32").write_bytes(hops_g.astype("<f4").tobytes())
    score, cue = np.array(json.loads(page.evaluate(_RUN)), float).T
    return score, cue > 0
