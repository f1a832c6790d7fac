"""All of a study's trials: running them in parallel, and their tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Final

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from glocal.analysis import EPISODE_COLUMNS, IDENTITY, stretch_columns
from glocal.detection.episodes import Stretches, review_yield
from glocal.errors import InputError
from glocal.models.scorer import ModelInfo, Scorer
from glocal.programs.console import progress
from glocal.programs.folders import write_atomically
from glocal.recordings import Recording
from glocal.reports.spreadsheet import csv_bytes
from glocal_sim.analysis.trials import Failure, Trial, analyse_trial
from glocal_sim.evaluation.agreement import Agreement, Tally, agreement

SUMMARY_VERSION: Final = 1
MAX_TIMELINES: Final = 100

TRIAL_COLUMNS: Final = (
    *("file", *IDENTITY, "scored_s", "not_scored_s", "not_worn_s", "episodes", "frozen_s", "percent_frozen"),
    *("median_episode_s", "longest_episode_s", "compared_s", "rated_episodes", "rated_percent_frozen"),
    *("eaf", "model", "note"),
)
TABLES: Final = {
    "trials.csv": TRIAL_COLUMNS,
    "episodes.csv": EPISODE_COLUMNS,
    "review.csv": (*EPISODE_COLUMNS, "eaf"),
}

_UNSAFE = re.compile(r"[^\w.,()+=@ -]|^[. -]")
_LONGEST_NAME = 60  # characters, of up to four bytes each


@dataclass(frozen=True)
class AnalysedStudy:
    model: ModelInfo
    trials: Sequence[Trial]
    failures: Sequence[Failure]

    @cached_property
    def against_labels(self) -> Agreement | None:
        return self._agreement(lambda trial: trial.against_labels)

    @cached_property
    def between_raters(self) -> Agreement | None:
        return self._agreement(lambda trial: trial.between_raters)

    @property
    def notes(self) -> list[str]:
        """Each trial's note once, as a sentence."""
        counts = Counter(note for trial in self.trials for note in trial.notes)
        return [f"In {count} recording{'s' * (count > 1)}, {note}." for note, count in counts.items()]

    @cached_property
    def trial_rows(self) -> list[dict[str, Any]]:
        """A file that failed has a row too, which is empty but for its cause."""
        rows: list[dict[str, Any]] = [
            {
                **_identity(trial.recording),
                **trial.outcomes,
                **_rated(trial.against_labels),
                "eaf": trial.eaf,
                "model": self.model.version,
                "note": "; ".join(trial.notes),
            }
            for trial in self.trials
        ]
        rows += [{"file": one.place, **_identity(one.recording), "note": one.cause} for one in self.failures]
        return [{name: row.get(name) for name in TRIAL_COLUMNS} for row in rows]

    @cached_property
    def review_rows(self) -> list[list[Any]]:
        """Every trial's least certain stretches, the best use of a rater's time first."""
        rows = [[*row, trial.eaf] for trial in self.trials for row in _rows(trial.recording, trial.doubts)]
        doubts = Stretches.concatenate([Stretches.empty(), *(trial.doubts for trial in self.trials)])
        return [rows[row] for row in np.argsort(-review_yield(doubts), kind="stable")]

    def write_tables(self, folder: Path) -> None:
        tables = {
            "trials.csv": (row.values() for row in self.trial_rows),
            "episodes.csv": (row for trial in self.trials for row in _rows(trial.recording, trial.episodes)),
            "review.csv": self.review_rows,
        }
        for name, rows in tables.items():
            write_atomically(folder / name, csv_bytes(TABLES[name], rows))

    def as_json(self) -> dict[str, object]:
        return {
            "version": SUMMARY_VERSION,
            "model_version": self.model.version,
            "trials": self.trial_rows,
            "failed": {failure.place: failure.cause for failure in self.failures},
            "agreement": self.against_labels and asdict(self.against_labels),
            "raters": self.between_raters and asdict(self.between_raters),
        }

    def _agreement(self, tally_of: Callable[[Trial], Tally]) -> Agreement | None:
        tallies: defaultdict[str, Tally] = defaultdict(Tally)
        for trial in self.trials:
            tallies[trial.recording.patient] += tally_of(trial)
        return agreement(tallies)


def prepare_folder(folder: Path) -> None:
    """Make it, and refuse one in which a table of ours would replace a file of the user's."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, columns in TABLES.items():
        if (path := folder / name).exists() and not path.read_bytes().startswith(csv_bytes(columns, [])):
            raise InputError(f"{path} is not as `analyse` wrote it, and would be lost. Choose another --out.")


def analyse_study(
    recordings: Sequence[Recording], unread: Sequence[Failure], model: Scorer, folder: Path, jobs: int
) -> AnalysedStudy:
    """Each recording's .eaf is written into `folder` as soon as it is done."""
    work = (
        delayed(analyse_trial)(recording, model, folder / name, draw=number < MAX_TIMELINES)
        for number, (recording, name) in enumerate(zip(recordings, eaf_names(recordings), strict=True))
    )
    results = Parallel(jobs if recordings[1:] else 1, return_as="generator", max_nbytes=None)(work)
    with threadpool_limits(1):  # the matrices are small, and more threads would only spin
        done = list(progress(results, "Analysing", total=len(recordings), unit="recording"))
    failures = [*unread, *(one for one in done if isinstance(one, Failure))]
    return AnalysedStudy(model.info, [one for one in done if isinstance(one, Trial)], failures)


def eaf_names(recordings: Sequence[Recording]) -> list[str]:
    """The name of each one's own file where that is unique, even on a disk that ignores case."""
    stems = [recording.tracks[0].source.plain_name.stem for recording in recordings]
    uses = Counter(stem.casefold() for stem in stems)
    names: dict[str, str] = {}
    for recording, stem in zip(recordings, stems, strict=True):
        parts = [stem]
        if uses[stem.casefold()] > 1:
            session = [recording.visit, recording.condition]
            apart = session if any(session) else [Path(recording.file).parent.name]
            parts = [part for part in (recording.patient, *apart) if part and f"{part}_" not in stem] + parts
        base = _UNSAFE.sub("_", "_".join(parts)[-_LONGEST_NAME:])
        numbered = (f"{base}_{number}.eaf" if number > 1 else f"{base}.eaf" for number in count(1))
        name = next(name for name in numbered if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def _identity(recording: Recording | None) -> dict[str, str]:
    return {name: getattr(recording, name) for name in ("file", *IDENTITY)} if recording else {}


def _rated(tally: Tally) -> dict[str, float]:
    if not tally.compared_s:
        return {}
    percent = round(100 * tally.rated_s / tally.compared_s, 2)
    return {
        "compared_s": tally.compared_s,
        "rated_episodes": tally.rated_episodes,
        "rated_percent_frozen": percent,
    }


def _rows(recording: Recording, stretches: Stretches) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in stretch_columns(recording, stretches).values()), strict=True)
