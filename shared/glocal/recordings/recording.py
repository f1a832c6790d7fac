"""One wearer's session: one file or several on one clock, and its labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from glocal.errors import InputError
from glocal.recordings.intervals import Intervals
from glocal.recordings.joining import join
from glocal.recordings.track import Track
from glocal.signals.samples import RATE_HZ, UNKNOWN, Samples
from glocal.signals.sensors import V1_SENSORS


@dataclass(frozen=True)
class Recording:
    name: str
    patient: str
    tracks: tuple[Track, ...]
    visit: str = ""
    condition: str = ""
    labels: Intervals | None = None
    """If given, they replace any labels in the files."""

    patient_is_known: bool = True
    """False for a tDCS FOG or DeFOG file without its metadata, whose name tells nothing of the patient."""

    @property
    def rate_hz(self) -> float:
        """The file's own rate. Several files are joined at 64 Hz."""
        return self.tracks[0].clock.rate_hz if len(self.tracks) == 1 else RATE_HZ

    @property
    def unit(self) -> str:
        """As the files have it. Samples are always in g."""
        units = (found.unit or "unknown" for track in self.tracks for found in track.accelerometers)
        return ", ".join(dict.fromkeys(units))

    @property
    def sensors(self) -> tuple[str, ...]:
        present = {found.sensor for track in self.tracks for found in track.accelerometers}
        return tuple(sensor for sensor in V1_SENSORS if sensor in present)

    @property
    def start_utc(self) -> float | None:
        """Unix seconds at time 0, if the file tells."""
        clock, shift_s = self.tracks[0].clock, self.tracks[0].shift_s
        if clock.wall_s is None or clock.zone_s is None:
            return None
        return clock.wall_s - clock.zone_s - shift_s

    def with_labels(self, labels: Intervals) -> "Recording":
        return replace(self, labels=labels)

    def chunks(self) -> Iterator[Samples]:
        """The samples in order, at `rate_hz` and in g, in bounded memory."""
        chunks = self.tracks[0].chunks() if len(self.tracks) == 1 else join(self.tracks)
        return chunks if self.labels is None else self._labelled(chunks, self.labels)

    def _labelled(self, chunks: Iterator[Samples], labels: Intervals) -> Iterator[Samples]:
        first_s, last_s, any_known = np.inf, -np.inf, False
        for chunk in chunks:
            label = labels.label_at(chunk.time_s)
            first_s, last_s = min(first_s, chunk.time_s[0]), max(last_s, chunk.time_s[-1])
            any_known = any_known or bool((label != UNKNOWN).any())
            yield replace(chunk, label=label)
        if len(labels) and not any_known:
            raise InputError(
                f"The labels of {self.name} run from {labels.start_s[0]:.1f} to {labels.end_s[-1]:.1f} s and "
                f"miss its samples, which run from {first_s:.1f} to {last_s:.1f} s. "
                "Put both on one clock with an offset."
            )
