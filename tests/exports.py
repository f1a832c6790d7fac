"""A synthetic walk, saved in the ways that devices save theirs."""

import struct
import zipfile
from datetime import UTC, datetime

import numpy as np

from glocal.recordings import ReadOptions, open_recording
from glocal.signals.samples import Samples
from glocal_sim.synthetic import synthetic_wearer

G = 9.80665
UNIX_S = 1_700_000_000


def walk(rate_hz=100, seconds=40):
    """Times, and one sensor's (n, 3) acceleration in g."""
    samples = synthetic_wearer(1, seconds / 60, ["trunk"], rate_hz)
    return samples.time_s, samples.accel_g[:, 0].astype(float).round(4)


def save(path, header, row, rate_hz=100, seconds=40):
    """Write `row(t, x, y, z)` for each sample of the walk."""
    time_s, accel_g = walk(rate_hz, seconds)
    rows = [row(t, *axes) for t, axes in zip(time_s.tolist(), accel_g.tolist(), strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *rows] if header else rows) + "\n", encoding="utf-8")
    return path


def plain(t, x, y, z):
    return f"{t:.6f},{x:.4f},{y:.4f},{z:.4f}"


def read(path, **options):
    """A recording and all its samples."""
    recording = open_recording(path, ReadOptions(**options))
    return recording, Samples.concatenate(recording.chunks())


def daphnet_text(seed=0, minutes=0.5):
    samples = synthetic_wearer(seed, minutes)
    cells = np.column_stack([samples.time_s * 1000, samples.accel_g.reshape(-1, 9) * 1000, samples.label + 1])
    return "".join(" ".join(map(str, row)) + "\n" for row in cells.astype(int).tolist())


def daphnet_zip(path, recording=None):
    """Synthetic recordings in the folders of UCI's download."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("dataset_fog_release/dataset/S01R01.txt", recording or daphnet_text(1))
        archive.writestr("dataset_fog_release/dataset/S02R01.txt", daphnet_text(2))
        archive.writestr("dataset_fog_release/README.txt", "About the data\n")
        archive.writestr("dataset_fog_release/doc/empty.txt", "")
        archive.writestr("dataset_fog_release/scripts/thresholds.txt", "1 2 3\n4 5 6\n")
        archive.writestr("__MACOSX/dataset_fog_release/dataset/._S01R01.txt", "\0\5")
    return path


def cwa(path, blocks):
    """An AX3 at 100 Hz, with 80 unpacked samples to a block."""
    header = bytearray(b"MD" + struct.pack("<H", 1020) + bytes(1020))
    header[36] = 0x4A
    counts = np.rint(walk(100, 4)[1] * 256).astype("<i2").reshape(5, -1)
    with path.open("wb") as file:
        file.write(header)
        for block in range(blocks):
            second, within = divmod(80 * block + 99, 100)
            at = datetime.fromtimestamp(UNIX_S + second, UTC)
            stamp = (
                (at.year - 2000) << 26
                | at.month << 22
                | at.day << 17
                | at.hour << 12
                | at.minute << 6
                | at.second
            )
            body = struct.pack(
                "<2sHHIIIHHBBBBhH", b"AX", 508, 1, 0, block, stamp, 0, 0, 0, 0, 0x4A, 0x32, 99 - within, 80
            )
            body += counts[block % 5].tobytes()
            file.write(body + struct.pack("<H", -int(np.frombuffer(body, "<u2").sum()) % 2**16))
    return path


def gt3x(path, log, serial="MOS2"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("info.txt", f"Serial Number: {serial}\r\nSample Rate: 100\r\nTimeZone: 01:00:00\r\n")
        archive.writestr("log.bin", log)
    return path


def gt3x_record(kind, second, payload):
    content = struct.pack("<BBIH", 0x1E, kind, UNIX_S + second, len(payload)) + payload
    return content + bytes([~np.bitwise_xor.reduce(np.frombuffer(content, np.uint8)) & 0xFF])
