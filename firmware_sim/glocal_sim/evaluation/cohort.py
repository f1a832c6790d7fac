"""Recordings turned into windows once, for all the folds that use them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import tee

import numpy as np

from glocal.arrays import Floats
from glocal.features.stream import FeatureStream, for_training
from glocal.features.windows import Windows
from glocal.methods import Method
from glocal.recordings import Recording
from glocal.signals.intervals import Intervals
from glocal.signals.resampling import Resampler
from glocal.signals.samples import UNKNOWN, Samples
from glocal.signals.sensors import Sensors, place_of
from glocal_sim.wearable.firmware import rising


@dataclass(frozen=True, eq=False)
class Session:
    """One recording on a clock that never steps back: its truth, and each window that a gateway would see."""

    name: str
    patient: str
    labels: Intervals
    windows: Windows
    condition: str = ""
    site: str = ""
    file: str = ""

    labelled_values: int = 0
    """How many numbers its labelled samples hold."""

    skips_s: tuple[tuple[float, float], ...] = ()
    """Each time from which this clock runs ahead of the recording's own, and by how much."""

    def own_time_s(self, time_s: Floats) -> Floats:
        since_s, ahead_s = np.array([(-np.inf, 0), *self.skips_s]).T
        return np.asarray(time_s - ahead_s[np.searchsorted(since_s, time_s, side="right") - 1])


def chosen_sensors(recording: Recording, only: Sequence[str]) -> Sensors:
    """Those that `only` names, or all if it is empty. A place stands for both of its sides."""
    return tuple(name for name in recording.sensors if not only or {name, place_of(name)} & set(only))


def chunks_of(recording: Recording, only: Sequence[str]) -> Iterator[Samples]:
    """The chosen sensors' samples. A recording with none of them has one that is missing throughout."""
    kept = chosen_sensors(recording, only) or tuple(only[:1])
    return (chunk.with_sensors(kept) for chunk in recording.chunks() if len(chunk))


def load_session(recording: Recording, method: Method, only: Sequence[str] = ()) -> Session:
    resampler, stream = Resampler(recording.rate_hz), FeatureStream(method)
    labels, windows = [Intervals.empty()], [Windows.empty(method.features_per_sensor)]
    values, skips_s = 0, [(-np.inf, 0.0)]
    originals, copies = tee(chunks_of(recording, only))
    for original, chunk in zip(originals, rising(copies), strict=True):
        labels.append(Intervals.from_samples(chunk))
        windows.append(stream.push(resampler.push(chunk)))
        values += int(np.count_nonzero(np.isfinite(chunk.accel_g)[chunk.label != UNKNOWN]))
        ahead_s = chunk.time_s - original.time_s
        steps = np.diff(ahead_s, prepend=skips_s[-1][1]) > 1e-3
        skips_s += zip(chunk.time_s[steps].tolist(), ahead_s[steps].tolist(), strict=True)
    return Session(
        recording.name,
        recording.patient,
        Intervals.concatenate(labels),
        Windows.concatenate(windows),
        recording.condition,
        recording.site,
        recording.file,
        values,
        tuple(skips_s[1:]),
    )


def training_windows(sessions: Iterable[Session], method: Method) -> Windows:
    return Windows.concatenate(for_training([session.windows], method) for session in sessions)
