"""One wearer's session: one file or several on one clock, and its labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from glocal.errors import InputError
from glocal.recordings.labelling import Labels
from glocal.recordings.track import Track
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import in_order


@dataclass(frozen=True, order=True)
class Deadline:
    """A time that a recording must not pass, because another takes over there."""

    time_s: float
    refusal: str


@dataclass(frozen=True)
class Recording:
    name: str
    patient: str
    tracks: tuple[Track, ...]
    visit: str = ""
    condition: str = ""
    site: str = ""
    """The hospital or study centre."""

    labels: Labels = field(default_factory=Labels)

    patient_is_known: bool = True
    """False for a tDCS FOG or DeFOG file without its metadata, whose name tells nothing of the patient."""

    patient_is_guessed: bool = False
    """The patient is only the first word of the file's name."""

    deadline: Deadline | None = None

    @property
    def file(self) -> str:
        """The path of its first file."""
        return str(self.tracks[0].source)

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
        return in_order(
            found.sensor for track in self.tracks for found in track.accelerometers if found.sensor
        )

    @property
    def start_utc(self) -> float | None:
        """Unix seconds at time 0, if the file tells."""
        clock, shift_s = self.tracks[0].clock, self.tracks[0].shift_s
        if clock.wall_s is None or clock.zone_s is None:
            return None
        return clock.wall_s - clock.zone_s - shift_s

    def chunks(self) -> Iterator[Samples]:
        """The samples in order, at `rate_hz` and in g, in bounded memory."""
        end_s = float(self.labels.agreed.end_s[-1]) if self.labels.agreed else None
        tracks = [replace(track, labels_end_s=end_s) for track in self.tracks]
        if len(tracks) == 1:
            chunks = tracks[0].chunks()
        else:
            from glocal.recordings.joining import join

            chunks = join(tracks)
        return self.labels.applied_to(map(self._in_time, chunks), self.name)

    def to_pandas(self) -> Any:
        """All samples as a DataFrame with the columns of Glocal's own CSV."""
        from glocal.recordings.frames import to_frame

        return to_frame(self.chunks())

    def __repr__(self) -> str:
        labelled = self.labels.agreed is not None or self.labels.no_freezes
        labels = (
            "with labels" if labelled or any(track.labels.marks for track in self.tracks) else "no labels"
        )
        return (
            f"<Recording {self.name!r} of patient {self.patient!r}: {', '.join(self.sensors)} "
            f"at {self.rate_hz:g} Hz, read from {self.unit}, {labels}>"
        )

    def first_sample_s(self) -> float:
        return min(float(next(track.chunks()).time_s[0]) for track in self.tracks)

    def _in_time(self, chunk: Samples) -> Samples:
        if self.deadline and chunk.time_s[-1] > self.deadline.time_s:
            raise InputError(self.deadline.refusal)
        return chunk
