"""How fast each format is read, and in how much memory, at one length and at ten times that.

    python -m benchmarks.reading [HOURS]

One synthetic sensor at 100 Hz. Times are processor time from opening the file to its last sample, with the
libraries already imported; memory is the whole process's peak. For text, `pandas.read_csv` runs beside it,
which only parses, and holds the file whole.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import edfio
import h5py
import numpy as np
import pandas as pd
from scipy.io import savemat

from tests.exports import UNIX_S, G, cwa, gt3x, gt3x_record, walk

MEASURE = """
import re, sys, time
from pathlib import Path
{setup}
def work(path):
    {work}
work(sys.argv[1])
began = time.process_time()
work(sys.argv[2])
print(time.process_time() - began, re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""
OURS = MEASURE.format(setup="import glocal", work="sum(map(len, glocal.read(path, sensor='trunk').chunks()))")
PANDAS = MEASURE.format(
    setup="import pandas", work="pandas.read_csv(path, parse_dates=[0] * ('dated' in path))"
)


def dated(frame):
    moments = (1e3 * (frame["time_s"].to_numpy() + UNIX_S)).round().astype("M8[ms]")
    return frame.assign(time_s=moments.astype(str)).rename(columns={"time_s": "time"})


def write_gt3x(frame, path):
    seconds = np.rint(frame.to_numpy()[:, 1:] * 256).astype("<i2").reshape(-1, 100, 3)
    gt3x(path, b"".join(gt3x_record(26, at, counts.tobytes()) for at, counts in enumerate(seconds)))


def write_apdm(frame, path):
    with h5py.File(path, "w") as file:
        file["Sensors/1/Time"] = (1e6 * (frame["time_s"] + UNIX_S)).round().astype(np.uint64)
        file["Sensors/1/Accelerometer"] = frame.to_numpy()[:, 1:] * G


def write_edf(frame, path):
    edfio.Edf([edfio.EdfSignal(frame[axis].to_numpy(), 100, label=f"acc {axis}") for axis in "xyz"]).write(
        path
    )


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "dated.csv": lambda frame, path: dated(frame).to_csv(path, index=False),
    "a.cwa": lambda frame, path: cwa(path, len(frame) // 80),
    "a.gt3x": write_gt3x,
    "a.h5": write_apdm,
    "a.edf": write_edf,
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.mat": lambda frame, path: savemat(path, {"data": frame.to_numpy()}),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def written(folder, name, minutes):
    accel_g = np.tile(walk(100, 60)[1], (minutes, 1))
    frame = pd.DataFrame({"time_s": np.arange(len(accel_g)) / 100} | dict(zip("xyz", accel_g.T, strict=True)))
    WRITERS[name](frame, path := Path(folder) / f"{minutes}{name}")
    return str(path)


def measured(code, warm_up, path, minutes):
    took_s, peak_kb = subprocess.check_output([sys.executable, "-c", code, warm_up, path], text=True).split()
    return f"{60 * minutes / float(took_s):,.0f} | {int(peak_kb) / 1024:.0f} MB"


def main(hours):
    print("| file | reader | hours | times real time | memory |")
    for name in WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            warm_up = written(folder, name, 1)
            # A sheet ends at a million rows.
            for minutes in (6, 60) if name == "a.xlsx" else (round(60 * hours), round(600 * hours)):
                path = written(folder, name, minutes)
                for reader, code in {"glocal": OURS, "pandas": PANDAS}.items():
                    if code is OURS or name.endswith(".csv"):
                        figures = measured(code, warm_up, path, minutes)
                        print(f"| {name} | {reader} | {minutes / 60:g} | {figures} |")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
