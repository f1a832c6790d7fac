"""A known signal and its labels, saved in random ways. Each reading must be the truth, or a refusal."""

import gzip
import zipfile
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from glocal.errors import InputError
from glocal.recordings import read
from glocal.signals.samples import FREEZE, NO_FREEZE, Samples
from glocal.signals.sensors import in_order
from tests.exports import UNIX_S, G

SECONDS = 12
FREEZE_S = (7.0, 10.0)

SPELLINGS = {
    "left_ankle": ["left_ankle_{axis}", "ankleL_acc_{axis}", "L Shank Acc {axis}"],
    "right_ankle": ["imu_ankle_r_a{axis}", "Right Ankle {axis}", "RAnkle.acc.{axis}"],
    "trunk": ["trunk_{axis}", "Lumbar Accel {axis}", "LowerBack_Acc_{axis}"],
}
UNITS = {"g": 1, "mg": 1000, "m/s^2": G}


@dataclass
class Clock:
    columns: dict
    start_s: float = 0.0
    """The time of the first sample, on the clock that labels follow."""

    error_s: float = 0.002
    needs_rate: bool = False


def written(time_s, start, form, jump_s=0):
    moments = (start + timedelta(seconds=t + jump_s * (t >= 6)) for t in time_s.tolist())
    return [moment.strftime(form.replace("%f", f"{moment.microsecond // 1000:03}")) for moment in moments]


def arrivals(time_s, rng, rate_hz):
    """When each burst arrives: after its last sample, and late by up to 30 ms."""
    size = round(rate_hz * rng.uniform(0.1, 0.7))
    burst = np.rint(time_s * rate_hz).astype(int) // size
    return ((burst + 1) * size - 1) / rate_hz + rng.uniform(0, 0.03, burst.max() + 1)[burst]


ISO = "%Y-%m-%d %H:%M:%S.%f"
AUTUMN, SPRING = datetime(2023, 10, 29, 1, 59, 54), datetime(2023, 3, 26, 0, 59, 54)
MIDNIGHT = datetime(2024, 2, 1, 23, 59, 55)

CLOCKS = {
    "seconds": lambda t, rng, hz: Clock({"time_s": (t + 30).round(6)}, 30),
    "in another language": lambda t, rng, hz: Clock({"Aika (s)": t.round(4)}),
    "milliseconds": lambda t, rng, hz: Clock({"Time [ms]": (1e3 * t).round() + 5000}, 5),
    "hundredths": lambda t, rng, hz: Clock({"t": np.floor(100 * t + 1e-6) / 100}, error_s=0.011),
    "Unix ms": lambda t, rng, hz: Clock({"timestamp": (1e3 * (t + UNIX_S)).round()}, UNIX_S),
    "Unix ns": lambda t, rng, hz: Clock({"time": (1e9 * t).astype(np.int64) + UNIX_S * 10**9}, UNIX_S),
    "Excel's days": lambda t, rng, hz: Clock({"Time": 45_000.5 + t / 86_400}),
    "16-bit counter": lambda t, rng, hz: Clock(
        {"PacketCounter": (np.rint(t * hz) + 65_400) % 2**16}, 65_400 / hz, needs_rate=True
    ),
    "16-bit ms": lambda t, rng, hz: Clock({"millis": (np.rint(t * 1e3) + 60_000) % 2**16}, 60),
    "32-bit us": lambda t, rng, hz: Clock({"micros": (np.rint(t * 1e6) + 4_290e6) % 2**32}, 4290),
    "counter, then time": lambda t, rng, hz: Clock({"counter": np.rint(t * hz) + 7, "time": t + 2}, 2),
    "dated": lambda t, rng, hz: Clock({"when": written(t, MIDNIGHT, ISO)}),
    "day first": lambda t, rng, hz: Clock({"time": written(t, MIDNIGHT, "%d/%m/%Y %H:%M:%S.%f")}),
    "month first": lambda t, rng, hz: Clock({"time": written(t, MIDNIGHT, "%m/%d/%y %I:%M:%S.%f %p")}),
    "time of day": lambda t, rng, hz: Clock({"time": written(t, MIDNIGHT, "%H:%M:%S:%f")}),
    "autumn": lambda t, rng, hz: Clock({"time": written(t, AUTUMN, ISO, -3600)}),
    "spring": lambda t, rng, hz: Clock({"time": written(t, SPRING, ISO, 3600)}),
    "whole seconds": lambda t, rng, hz: Clock(
        {"time": written(t + rng.random(), MIDNIGHT, "%Y-%m-%dT%H:%M:%S")}, error_s=0.06
    ),
    "bursts": lambda t, rng, hz: Clock({"time": (arrivals(t, rng, hz) + UNIX_S).round(3)}, UNIX_S, 0.08),
    "bursts beside a sound clock": lambda t, rng, hz: Clock(
        {"phone time": written(arrivals(t, rng, hz), MIDNIGHT, ISO), "sensor time [ns]": 1e9 * (t + 86)}
    ),
    "none": lambda t, rng, hz: Clock({}, needs_rate=True),
}


def as_text(frame, path, rng):
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), ("|", ".")][rng.integers(4)]
    title = ["", "Visit 3\n\n"][rng.integers(2)]
    text = title + frame.to_csv(sep=separator, decimal=decimal, index=False)
    return text.replace("\n", ["\n", "\r\n"][rng.integers(2)]).encode(["utf-8", "utf-16"][rng.integers(2)])


def as_zip(frame, path, rng):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inner/a.csv", as_text(frame, path, rng))


def as_matlab(frame, path, rng):
    savemat(path, {"values": frame.to_numpy(), "header": np.array(list(frame), object)})


CONTAINERS = {
    ".csv": lambda frame, path, rng: path.write_bytes(as_text(frame, path, rng)),
    ".txt.gz": lambda frame, path, rng: path.write_bytes(gzip.compress(as_text(frame, path, rng), 1)),
    ".zip": as_zip,
    ".parquet": lambda frame, path, rng: frame.to_parquet(path),
    ".xlsx": lambda frame, path, rng: frame.to_excel(path, index=False),
    ".mat": as_matlab,
    "": None,
}


def signal_g(time_s, rng):
    up = rng.normal(size=3)
    swing = np.sin(2 * np.pi * np.outer(time_s, rng.uniform(0.9, 3, 3)) + rng.uniform(0, 6, 3))
    return up / np.linalg.norm(up) + rng.uniform(0.1, 0.6) * swing + rng.normal(0, 0.02, swing.shape)


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def trial(folder, kind, seed):
    """Whether it was read. If it was, the reading is checked against the truth."""
    rng = np.random.default_rng([seed, list(CLOCKS).index(kind)])
    rate_hz = pick(rng, [40, 50, 51.2, 60, 64, 80, 100, 128, 200])
    time_s = np.arange(round(SECONDS * rate_hz)) / rate_hz
    if kind != "none" and rng.random() < 0.3:
        time_s = time_s[(time_s < 3) | (time_s >= 5)]
    clock = CLOCKS[kind](time_s, rng, rate_hz)
    frame = pd.DataFrame(clock.columns, range(len(time_s)))
    if kind in ("seconds", "Unix ms", "milliseconds") and rng.random() < 0.5:
        frame.iloc[pick(rng, [0, 1, 100, -1]), 0] = pick(rng, [-1e7, 4e12, 9e17])

    unit, is_stated = pick(rng, UNITS), rng.random() < 0.5
    truth = {sensor: signal_g(time_s, rng) for sensor in in_order(rng.choice(list(SPELLINGS), 2))}
    for sensor in rng.permutation(list(truth)):
        spelling = pick(rng, SPELLINGS[sensor]) + f" ({unit})" * is_stated
        for at in rng.permutation(3):
            frame[spelling.format(axis="xyz"[at])] = (truth[sensor][:, at] * UNITS[unit]).round(4)
    frame[["gyro_x", "gyro_y", "gyro_z"]] = rng.normal(size=(len(frame), 3)).round(2)

    frozen = (time_s >= FREEZE_S[0]) & (time_s < FREEZE_S[1])
    options = {"rate": rate_hz} if clock.needs_rate or rng.random() < 0.2 else {}
    if rng.random() < 0.5:
        frame["freeze"] = frozen.astype(int)
    else:
        edges_s = clock.start_s + np.array([0, SECONDS, *FREEZE_S])
        options["labels"] = folder / "labels.csv"
        options["labels"].write_text("start_s,end_s,label\n{},{},reviewed\n{},{},freeze\n".format(*edges_s))

    numeric = all(dtype.kind in "if" for dtype in frame.dtypes)
    suffix = pick(
        rng,
        [each for each in CONTAINERS if (numeric or each != ".mat") and (each != ".xlsx" or rate_hz <= 50)],
    )
    if suffix:
        CONTAINERS[suffix](frame, folder / f"a{suffix}", rng)
    try:
        recording = read(folder / f"a{suffix}" if suffix else frame, **options)
        samples = Samples.concatenate(recording.chunks())
    except InputError as error:
        print(seed, error)
        return False

    assert samples.sensors == tuple(truth)
    assert recording.rate_hz == pytest.approx(rate_hz, rel=0.01)
    # At most one row, with a wild time, is left out.
    accel_g = np.stack(list(truth.values()), axis=1)
    wrong = np.flatnonzero(np.abs(samples.accel_g - accel_g[: len(samples)]).max(axis=(1, 2)) > 1e-4)
    kept = np.delete(np.arange(len(time_s)), [*wrong, -1][: len(time_s) - len(samples)][:1])
    np.testing.assert_allclose(samples.accel_g, accel_g[kept], atol=1e-4)
    np.testing.assert_allclose(samples.time_s - clock.start_s, time_s[kept], atol=clock.error_s)
    clear = np.abs(time_s[kept, None] - [0, *FREEZE_S, SECONDS]).min(axis=1) > clock.error_s
    np.testing.assert_array_equal(samples.label[clear], np.where(frozen, FREEZE, NO_FREEZE)[kept][clear])
    return True


@pytest.mark.parametrize("kind", CLOCKS)
def test_every_reading_is_the_truth_and_refusals_are_few(tmp_path, kind):
    assert sum(trial(tmp_path, kind, seed) for seed in range(6)) >= 5
