"""A phone that runs Sensor Logger: its pushes, and the HTTP connection that carries them."""

import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

import msgspec
import numpy as np

from glocal.arrays import Floats, Ints
from glocal.errors import LinkError
from glocal.wire.lines import Readings
from glocal_edge.inputs.source import STANDARD_GRAVITY
from glocal_edge.web import parse_address
from glocal_sim.wearable.cables import PATIENCE_S, POLL_S, Send
from glocal_sim.wearable.firmware import Firmware, batches

BATCH_S = 0.1
DAYS_WRONG = 3


class PhoneFirmware(Firmware):
    """A restart of the counter is a new recording in the app. The same kind of phone is the same phone."""

    wrap_us = None

    def __init__(self, kind: str, rate_hz: float) -> None:
        self._kind = kind
        self._size = max(round(BATCH_S * rate_hz), 1)
        self._epoch_ns = time.time_ns() - DAYS_WRONG * 86_400 * 10**9
        self._session, self._number, self._newest_us = "", 0, np.inf

    def pack(self, readings: Readings) -> tuple[Ints, list[bytes]]:
        ends, pushes = [], []
        for end, counter_us, accel_g in batches(readings, self._size):
            if counter_us[0] < self._newest_us:
                self._session, self._number = str(uuid.uuid4()), 0
            payload = [
                {"name": name, "time": self._epoch_ns + 1000 * at_us, "values": {"z": z, "y": y, "x": x}}
                for name, values in self._series(accel_g).items()
                for at_us, (x, y, z) in zip(counter_us.tolist(), values.tolist(), strict=True)
            ]
            head = {
                "messageId": self._number,
                "sessionId": self._session,
                "deviceId": f"simulated-{self._kind}",
            }
            ends.append(end)
            pushes.append(msgspec.json.encode(head | {"payload": payload}) + b"\n")
            self._number, self._newest_us = self._number + 1, counter_us[-1]
        return np.array(ends, int), pushes

    def _series(self, accel_g: Floats) -> dict[str, Floats]:
        """What the app sends with its default units."""
        total = accel_g * STANDARD_GRAVITY
        gravity = np.broadcast_to(total.mean(axis=0), total.shape)
        own = (
            {"totalacceleration": total}
            if self._kind == "android"
            else {"accelerometeruncalibrated": accel_g}
        )
        return {"accelerometer": total - gravity, "gravity": gravity, **own}


@contextmanager
def http(url: str) -> Iterator[Send]:
    """Posts each line that it is given."""
    address = parse_address(url)

    def post(push: bytes) -> None:
        deadline_s = time.monotonic() + PATIENCE_S
        while True:
            try:
                connection.request("POST", f"/{address.secret}", push, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                why = reply.read().decode(errors="replace")
            except (OSError, HTTPException) as error:
                connection.close()
                why = f"{error}. Start `glocal-edge run --input SENSOR=` with this address."
            else:
                if reply.status in (HTTPStatus.OK, HTTPStatus.BAD_REQUEST):  # the second, if it was garbled
                    return
                if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                    deadline_s = 0
            if time.monotonic() > deadline_s:
                raise LinkError(f"The gateway on port {address.port} did not take a push: {why}")
            time.sleep(POLL_S)

    def send(pushes: bytes) -> None:
        for push in pushes.splitlines():
            post(push)

    with closing(HTTPConnection(address.host, address.port, timeout=PATIENCE_S)) as connection:
        yield send
