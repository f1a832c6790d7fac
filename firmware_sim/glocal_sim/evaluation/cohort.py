"""Recordings turned into windows once, for all the folds that use them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from glocal.features.resampling import Resampler
from glocal.features.stream import FeatureStream, for_training
from glocal.features.windows import WINDOW_S, Windows
from glocal.methods import Method
from glocal.recordings import Recording
from glocal.recordings.intervals import Intervals
from glocal.samples import SENSORS, Samples


@dataclass(frozen=True, eq=False)
class Session:
    """One recording: its truth, and every window that a gateway would see."""

    name: str
    patient: str
    condition: str
    labels: Intervals
    windows: Windows


def load_session(recording: Recording, method: Method, sensors: Sequence[str] = SENSORS) -> Session:
    """Sensors other than these count as missing."""
    resampler, stream = Resampler(recording.rate_hz), FeatureStream(method)
    labels, windows = [Intervals.empty()], [Windows.empty(method.features_per_sensor)]
    for chunk in _on_a_rising_clock(recording.chunks()):
        labels.append(Intervals.from_samples(chunk))
        chunk.accel_g[:, ~np.isin(SENSORS, sensors)] = np.nan
        windows.append(stream.push(resampler.push(chunk)))
    columns = Intervals.concatenate(labels), Windows.concatenate(windows)
    return Session(recording.name, recording.patient, recording.condition, *columns)


def training_windows(sessions: Iterable[Session], method: Method) -> Windows:
    return Windows.concatenate(for_training([session.windows], method) for session in sessions)


def _on_a_rising_clock(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """Where a device's clock steps back, go on after a gap, so that each time names one moment."""
    previous_s, shift_s = -np.inf, 0.0
    for chunk in chunks:
        back_s = -np.diff(chunk.time_s, prepend=previous_s)
        shifts_s = shift_s + np.where(back_s > 0, back_s + WINDOW_S, 0).cumsum()
        previous_s, shift_s = chunk.time_s[-1], shifts_s[-1]
        yield replace(chunk, time_s=chunk.time_s + shifts_s)
