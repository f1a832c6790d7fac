"""What a live gateway costs at real time, beside release 0.1.0. Linux only, in a git clone.

    python -m benchmarks.live DAPHNET_FOLDER

Each gateway detects with a model, records, and is connected to a hub. Its share of a core is the time that
its threads ran. The sensors are simulated, so BlueZ's, D-Bus's and the kernel's work for a radio is not
counted.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import tty
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks.gateway import labelled_rows, write_repeated
from benchmarks.release import release_environment
from glocal.recordings import ReadOptions, find_recordings
from glocal.signals.resampling import Resampler
from glocal.signals.samples import RATE_HZ
from glocal_sim.processes import glocal_command, mosquitto, running, wait_until
from glocal_sim.wearable.bluez import Peripheral, private_bus, simulated_bluez
from glocal_sim.wearable.firmware import Faults, transmit, without_labels
from glocal_sim.wearable.gatt import DEVICES

WARM_UP_S = 10


@dataclass
class Gateway:
    process: subprocess.Popen
    printed: list = field(default_factory=list)
    """When each decision was read, its own time, and whether it has a score."""

    def listen(self):
        for line in self.process.stdout:
            read_s, decision = time.monotonic(), json.loads(line)
            self.printed.append((read_s, decision["time_s"], decision["score"] is not None))

    def ran_s(self):
        return time.clock_gettime(~self.process.pid << 3 | 2)  # what clock_getcpuclockid(3) gives

    def memory_mb(self, kind="VmRSS"):
        """RssAnon leaves out the libraries' pages, which the kernel may drop at any time."""
        return (
            int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{kind}:")[1].split()[0])
            * 1024
            / 1e6
        )


class Bench:
    def __init__(self, work, recording):
        self.work, self.recording, self.numbers = work, recording, count()
        (old := work / "release").mkdir()
        self.release = release_environment(old)

    @contextmanager
    def gateway(self, inputs, env):
        """With a hub of its own, of the same release."""
        folder = self.work / str(next(self.numbers))
        with mosquitto(folder) as url:
            hub = glocal_command("hub", "run", "--state", folder / "hub", "--broker", url, "--page", "off")
            with running([*hub, "--min-interval", "1"], folder / "hub.log", env=env):
                wait_until((folder / "hub" / "hub.pub").exists, "the hub")
                yield from self._run(
                    folder / "wearer", inputs, ("--broker", url, "--hub-key", folder / "hub" / "hub.pub"), env
                )

    def _run(self, state, inputs, link, env):
        learn = glocal_command("edge", "learn", self.recording, "--state", state)
        subprocess.run(learn, check=True, capture_output=True, env=os.environ | env)
        arguments = [part for source in inputs for part in ("--input", source)]
        command, log = (
            glocal_command("edge", "run", "--state", state, *link, *arguments),
            state.with_suffix(".log"),
        )
        with running(command, log, stdout=subprocess.PIPE, env=env) as process:
            wait_until(lambda: log.read_text().count("Model:") > 1, "the hub's model", alive={process: log})
            gateway = Gateway(process)
            threading.Thread(target=gateway.listen, daemon=True).start()
            yield gateway


class Meter:
    """Told of everything that is sent, it measures the gateways from the end of the warm-up on."""

    def __init__(self, gateways):
        self.gateways, self.sent, self.start = gateways, [], None

    def note(self, time_s):
        self.sent.append((time_s, time.monotonic()))
        if self.start is None and time_s >= WARM_UP_S:
            self.start = time.monotonic(), [gateway.ran_s() for gateway in self.gateways]

    def rows(self, slack_s):
        """A sample this much before a decision's time completes it."""
        (started_s, ran_s), (sample_s, sent_s) = self.start, np.transpose(self.sent)
        for gateway, before_s in zip(self.gateways, ran_s, strict=True):
            share = (gateway.ran_s() - before_s) / (time.monotonic() - started_s)
            read_s, time_s, scored = np.transpose([row for row in gateway.printed if row[1] > WARM_UP_S])
            assert scored.all()
            assert len(scored) >= 2 * (sample_s[-1] - WARM_UP_S) - 2
            latency_ms = 1000 * (read_s - sent_s[np.searchsorted(sample_s, time_s - slack_s)])
            yield (
                f"{share:.2%}",
                "{:.0f} ms; {:.0f} ms".format(*np.percentile(latency_ms, [50, 99])),
                f"{gateway.memory_mb():.0f} MB",
            )


def serial_lines(bench, samples):
    """Format 1, which both releases read, to both at once."""
    accel_mg = np.rint(samples.accel_g * 1000).astype(int).reshape(len(samples), -1).tolist()
    bodies = [",".join(map(str, ["G1", row * 15_625, *mg, ""])).encode() for row, mg in enumerate(accel_mg)]
    with ExitStack() as stack:
        cables, gateways = [], []
        for env in (bench.release, {}):
            ours, theirs = os.openpty()
            tty.setraw(theirs)
            cables.append(ours)
            gateways.append(stack.enter_context(bench.gateway([os.ttyname(theirs)], env)))
        meter, started_s = Meter(gateways), time.monotonic()
        for row, body in enumerate(bodies):
            time.sleep(max(started_s + row / RATE_HZ - time.monotonic(), 0))
            meter.note(row / RATE_HZ)
            for cable in cables:
                os.write(cable, b"%b*%08X\n" % (body, crc32(body)))
        return list(meter.rows(slack_s=0.001))


def over_bluetooth(bench, kind, sensors, play):
    """What `play` returns, once a gateway is connected to a device for each sensor."""
    peripherals = [Peripheral(number, DEVICES[kind](80)) for number in range(len(sensors))]
    inputs = [f"{sensor}=ble://{each.address}" for sensor, each in zip(sensors, peripherals, strict=True)]

    async def serve(address, gateway):
        async with simulated_bluez(address, peripherals) as bluez:
            while not all(each.is_streaming for each in peripherals):
                await asyncio.sleep(0.05)
            return await play(bluez, peripherals, gateway)

    with (
        private_bus(bench.work / "bus") as address,
        bench.gateway(inputs, {"DBUS_SYSTEM_BUS_ADDRESS": address}) as gateway,
    ):
        return asyncio.run(serve(address, gateway))


def packets(samples, peripherals):
    """When each is due, and from whom. A board with the sketch measures at 104 Hz."""
    samples = Resampler(RATE_HZ, peripherals[0].device.rate_hz or 104).push(samples)
    events = [
        (due_s, peripheral, packet)
        for sensor, peripheral in zip(samples.sensors, peripherals, strict=True)
        for burst in transmit([samples.with_sensors((sensor,))], Faults(), peripheral.device)
        for due_s, packet in zip(burst.due_s, burst.packets, strict=True)
    ]
    return sorted(events, key=lambda event: event[0])


def bluetooth(bench, samples, kind):
    async def play(bluez, peripherals, gateway):
        events, meter, started_s = packets(samples, peripherals), Meter([gateway]), time.monotonic()
        for due_s, peripheral, packet in events:
            await asyncio.sleep(max(started_s + due_s - time.monotonic(), 0))
            meter.note(due_s)
            await bluez.notify(peripheral, packet)
        return next(meter.rows(slack_s=0.0042 if kind == "dot" else 0.0025))

    return over_bluetooth(bench, kind, samples.sensors, play)


def memory_by_hour(bench, samples, hours):
    """Three Movesense sensors, a second at a time, as fast as the gateway takes them."""

    async def play(bluez, peripherals, gateway):
        memory_mb = []
        for minute in range(round(60 * hours)):
            part = replace(samples[: 60 * RATE_HZ], time_s=np.arange(60 * RATE_HZ) / RATE_HZ + 60 * minute)
            for _, second in groupby(packets(part, peripherals), lambda event: int(event[0])):
                for _, peripheral, packet in second:
                    await bluez.notify(peripheral, packet)
                await bluez.flush()
            memory_mb.append((gateway.memory_mb(), gateway.memory_mb("RssAnon")))
        assert sum(scored for _, _, scored in gateway.printed) > 0.99 * 120 * (len(memory_mb) - 2)
        return [np.median(part, axis=0) for part in np.array_split(memory_mb, 4)]

    quarters_mb = over_bluetooth(bench, "movesense", samples.sensors, play)
    whole, own = (", ".join(f"{mb:.1f}" for mb in kind) for kind in np.transpose(quarters_mb))
    return f"{whole} MB; without the libraries' pages, {own} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of Daphnet recordings")
    parser.add_argument(
        "--seconds", type=float, default=120, help="how long to measure each input; 0 skips them"
    )
    parser.add_argument("--hours", type=float, default=24, help="of signal in the test of memory; 0 skips it")
    parser.add_argument("--devices", nargs="*", default=["movesense", "uart", "dot"], choices=list(DEVICES))
    arguments = parser.parse_args()
    labelled = labelled_rows(find_recordings([arguments.data], ReadOptions()))
    samples = without_labels(labelled[: round((WARM_UP_S + arguments.seconds) * RATE_HZ)])
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), write_repeated(Path(work, "visit.csv"), labelled, 1 / 3))
        if arguments.seconds:
            show("input", "of a core", "newest sample in to cue out: median; 99th percentile", "memory")
            show(*["---"] * 4)
            for name, row in zip(("release 0.1.0", "now"), serial_lines(bench, samples), strict=True):
                show(f"64 lines a second, three sensors on a serial port: {name}", *row)
            for kind in arguments.devices:
                show(f"three Bluetooth sensors: {kind}", *bluetooth(bench, samples, kind))
        if arguments.hours:
            memory = memory_by_hour(bench, without_labels(labelled), arguments.hours)
            print(f"\nMemory in each quarter of {arguments.hours:g} h of signal: {memory}.")


def show(*cells):
    print(f"| {' | '.join(cells)} |")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
