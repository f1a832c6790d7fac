"""Write any recording as the emulated sensor gives it: float32 in g, at 64 Hz, half a second at a time.

python record.py S02R02.txt ankle
"""

import sys

from glocal.recordings import open_recording
from glocal.signals.resampling import resample
from glocal.signals.samples import Samples
from glocal_sim.export.hops import as_hops

path, *sensors = sys.argv[1:]
recording = open_recording(path)
if not sensors or not set(sensors) & set(recording.sensors):
    sys.exit(f"Name the detector's sensors, in its order. {path} has: {' '.join(recording.sensors)}")
samples = Samples.concatenate(resample(recording.chunks(), recording.rate_hz))
hops_g, _ = as_hops(samples.with_sensors(tuple(sensors)))
hops_g.astype("<f4").tofile("recording.f32")
