"""Recordings turned into windows once, for all the folds that use them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from glocal.features.stream import FeatureStream, for_training
from glocal.features.windows import Windows
from glocal.methods import Method
from glocal.recordings import Recording
from glocal.recordings.intervals import Intervals
from glocal.signals.resampling import Resampler
from glocal.signals.samples import Samples
from glocal.signals.sensors import Sensors, place_of
from glocal_sim.wearable.firmware import rising


@dataclass(frozen=True, eq=False)
class Session:
    """One recording: its truth, and every window that a gateway would see."""

    name: str
    patient: str
    condition: str
    labels: Intervals
    windows: Windows


def chosen_sensors(recording: Recording, only: Sequence[str]) -> Sensors:
    """Those that `only` names, or all if it is empty. A place stands for both of its sides."""
    return tuple(name for name in recording.sensors if not only or {name, place_of(name)} & set(only))


def chunks_of(recording: Recording, only: Sequence[str]) -> Iterator[Samples]:
    """The chosen sensors' samples, on a rising clock."""
    kept = chosen_sensors(recording, only) or tuple(only[:1])  # one that it lacks is missing throughout
    return (chunk.with_sensors(kept) for chunk in rising(recording.chunks()))


def load_session(recording: Recording, method: Method, only: Sequence[str] = ()) -> Session:
    resampler, stream = Resampler(recording.rate_hz), FeatureStream(method)
    labels, windows = [Intervals.empty()], [Windows.empty(method.features_per_sensor)]
    for chunk in chunks_of(recording, only):
        labels.append(Intervals.from_samples(chunk))
        windows.append(stream.push(resampler.push(chunk)))
    columns = Intervals.concatenate(labels), Windows.concatenate(windows)
    return Session(recording.name, recording.patient, recording.condition, *columns)


def training_windows(sessions: Iterable[Session], method: Method) -> Windows:
    return Windows.concatenate(for_training([session.windows], method) for session in sessions)
