"""A recording's outcome measures: its episodes, and the share of its time that was frozen."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from glocal.arrays import Floats, Ints, Table
from glocal.detection.detector import Detector
from glocal.detection.episodes import Findings, Stretches, find_episodes
from glocal.detection.wear import movement_mg, not_worn
from glocal.errors import InputError
from glocal.features.windows import HOP_S
from glocal.models.scorer import Scorer
from glocal.recordings import Recording
from glocal.signals.resampling import resample
from glocal.signals.samples import RATE_HZ, Samples
from glocal.signals.sensors import Sensors
from glocal.signals.spans import lengths_s

if TYPE_CHECKING:
    import pandas

IDENTITY: Final = ("patient", "site", "visit", "condition")
EPISODE_COLUMNS: Final = ("file", "start_s", "end_s", "duration_s", "confidence", *IDENTITY)

_MINUTE = 60 * RATE_HZ


@dataclass(frozen=True, eq=False)
class Scores(Table):
    """All that is kept of the samples: 15 bytes for each half second."""

    time_s: Floats

    window_score: Floats
    """NaN where no sensor was scored, or none was worn."""

    label: Ints
    movement_mg: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Times are seconds on the recording's clock. A figure is None, never 0, if no time was scored."""

    recording: Recording
    scores: Scores
    findings: Findings

    span_s: tuple[float, float]
    """The earliest sample and the latest."""

    length_s: float
    """Gaps included."""

    not_worn_s: float
    unscored_sensors: Sensors

    @property
    def episodes(self) -> Stretches:
        return self.findings.episodes

    @property
    def percent_frozen(self) -> float | None:
        """Of the scored time."""
        return 100 * self.findings.frozen_s / self.findings.scored_s if self.findings.scored_s else None

    def outcomes(self) -> dict[str, float | None]:
        """The figures of its row in `trials.csv`."""
        scored_s, episodes_s = self.findings.scored_s, lengths_s(self.episodes.spans)
        figures = {
            "scored_s": scored_s,
            "not_scored_s": max(self.length_s - scored_s, 0.0),
            "not_worn_s": self.not_worn_s,
            "episodes": len(episodes_s) if scored_s else None,
            "frozen_s": self.findings.frozen_s if scored_s else None,
            "percent_frozen": self.percent_frozen,
            "median_episode_s": float(np.median(episodes_s)) if len(episodes_s) else None,
            "longest_episode_s": float(episodes_s.max()) if len(episodes_s) else None,
        }
        return {name: value and round(value, 2) for name, value in figures.items()}

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each episode, as in `episodes.csv`."""
        import pandas

        return pandas.DataFrame(stretch_columns(self.recording, self.episodes))

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={value}" for name, value in self.outcomes().items())
        return f"Analysis({self.recording.name!r}, {figures})"


def analyse_recording(
    recording: Recording, model: Scorer, watch: Callable[[Samples], None] = lambda _: None
) -> Analysis:
    """Reads the recording once, and shows `watch` each minute of it at 64 Hz."""
    detector, parts = Detector(model.method, model), []
    first_s, last_s, previous_s, length_s = np.inf, -np.inf, np.inf, 0.0
    for minute in _by_minute(resample(recording.chunks(), recording.rate_hz)):
        watch(minute)
        made = detector.push(minute)
        movement = np.full(len(made), movement_mg(minute), np.float16)
        parts.append(Scores(made.time_s, made.window_score.astype(np.float32), made.label, movement))
        first_s, last_s = min(first_s, minute.time_s.min()), max(last_s, minute.time_s.max())
        length_s += np.diff(minute.time_s, prepend=previous_s).clip(min=1 / RATE_HZ).sum()
        previous_s = minute.time_s[-1]
    if not parts:
        raise InputError(f"{recording.file} holds no samples. Export it again.")
    scores = Scores.concatenate(parts)
    lying = not_worn(scores.time_s, scores.movement_mg)
    scores.window_score[lying] = np.nan
    return Analysis(
        recording,
        scores,
        find_episodes(scores.time_s, scores.window_score),
        (float(first_s), float(last_s)),
        float(length_s),
        HOP_S * int(lying.sum()),
        detector.unscored(recording.sensors),
    )


def stretch_columns(recording: Recording, stretches: Stretches) -> dict[str, Any]:
    """The columns of `EPISODE_COLUMNS`."""
    start_s, end_s = stretches.spans.round(2).T
    numbers = start_s, end_s, (end_s - start_s).round(2), stretches.confidence.round(2)
    file, *identity = (
        np.full(len(stretches), getattr(recording, name), object) for name in ("file", *IDENTITY)
    )
    return dict(zip(EPISODE_COLUMNS, [file, *numbers, *identity], strict=True))


def _by_minute(chunks: Iterable[Samples]) -> Iterator[Samples]:
    rest = Samples.empty()
    for chunk in chunks:
        rest = Samples.concatenate([rest, chunk]) if len(rest) else chunk
        while len(rest) >= _MINUTE:
            yield rest[:_MINUTE]
            rest = rest[_MINUTE:]
    if len(rest):
        yield rest
