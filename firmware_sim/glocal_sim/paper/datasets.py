"""The paper's four data sets, with its partitions and its measures for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

import numpy as np
from scipy.signal import spectrogram
from sklearn.datasets import load_breast_cancer

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.features.stream import labelled_windows
from glocal.features.windows import WINDOW
from glocal.methods import PAPER
from glocal.recordings import Recording
from glocal.recordings.sheets import decimal, read_sheet
from glocal.recordings.source import Source
from glocal.signals.resampling import resample
from glocal.signals.samples import FREEZE, RATE_HZ, Samples

BY_CLASS = ("accuracy", "F1", "F1 of the negative class")
POCKETS = 12
MIN_ROWS_A_CLASS = 20
PIMA_COLUMNS = 9
MAX_PIMA_ROWS = 5000
TOP_HZ = 16


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with a flag for the positive class. Recordings also have a spectrogram a row."""

    name: str
    about: str
    X: Floats
    y: Bools
    partitions: tuple[int, ...]
    measures: tuple[str, ...]
    spectrograms: Floats | None = None

    def thinned(self, most_rows: int) -> "Dataset":
        """Evenly spaced rows, and the first number of partitions only."""
        rows = slice(None, None, -(-len(self.y) // most_rows))
        spectrograms = None if self.spectrograms is None else self.spectrograms[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], partitions=self.partitions[:1], spectrograms=spectrograms
        )


def synthetic(seed: int) -> Dataset:
    """A wavy ring and scattered pockets, with blurred edges, that hold a tenth of 10,000 points."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (10_000, 2))
    to_ring = np.abs(np.hypot(*X.T) - 0.45 - 0.1 * np.sin(3 * np.arctan2(*X.T)))
    pockets = random.uniform(-0.9, 0.9, (POCKETS, 2))
    to_pocket = np.linalg.norm(X[:, None] - pockets, axis=2).min(axis=1) - 0.025
    distance = np.minimum(to_ring, to_pocket) + random.normal(0, 0.01, len(X))
    y = distance < np.quantile(distance, 0.1)
    about = "Our generator stands in for the paper's, which is unpublished."
    return Dataset("Synthetic", about, X, y, tuple(range(40, 101, 10)), ("sensitivity", "selectivity"))


def breast_cancer() -> Dataset:
    X, benign = load_breast_cancer(return_X_y=True)
    about = "Wisconsin, diagnostic, as scikit-learn ships it. Positive is malignant."
    return Dataset("Breast cancer", about, X, benign == 0, (7,), BY_CLASS)


def pima(path: Path) -> Dataset:
    """From a CSV of eight features and the outcome, with or without a header."""
    remedy = "Give the Pima Indians Diabetes CSV: eight numbers and an outcome of 0 or 1 on each line."
    rows = ([decimal(cell) for cell in row.cells] for row in read_sheet(Source(path), lambda _: False).rows)
    numbers = list(dropwhile(lambda row: row[0] is None, rows))  # past a title and a header
    if not 0 < len(numbers) <= MAX_PIMA_ROWS:
        raise InputError(f"{path} has {len(numbers):,} rows of numbers, and Pima has 768. {remedy}")
    if any(len(row) != PIMA_COLUMNS or None in row or row[-1] not in (0, 1) for row in numbers):
        raise InputError(f"{path} has other columns or missing values. {remedy}")
    table = np.array(numbers)
    y = _with_both_classes(table[:, -1] == 1, str(path))
    return Dataset(
        "Pima", "Pima Indians Diabetes (NIDDK). Positive is diabetes.", table[:, :-1], y, (10,), BY_CLASS
    )


def daphnet(recordings: Sequence[Recording]) -> Dataset:
    """The paper's features of windows that do not overlap."""
    features, labels, spectrograms = [], [], []
    for recording in recordings:
        samples = Samples.concatenate(resample(recording.chunks(), recording.rate_hz))
        windows = labelled_windows([samples], PAPER)
        features += [row.ravel() for row in windows.features]
        labels += list(windows.label == FREEZE)
        ends = np.searchsorted(samples.time_s, windows.time_s) + 1
        spectrograms += [_spectrogram(samples.accel_g[end - WINDOW : end]) for end in ends]
    y = _with_both_classes(np.array(labels, bool), "--daphnet")
    patients = len({recording.patient for recording in recordings})
    about = f"{len(recordings)} recordings of {patients} patients, in 4 s windows. Positive is a freeze."
    measures = ("sensitivity", "precision", "F1")
    return Dataset("Daphnet", about, np.array(features, float), y, (30,), measures, np.array(spectrograms))


def _spectrogram(accel_g: Floats) -> Floats:
    """Log power by sensor, frequency and half second, flattened."""
    hertz, _, power = spectrogram(
        np.nan_to_num(1000 * accel_g), RATE_HZ, nperseg=RATE_HZ, noverlap=RATE_HZ // 2, axis=0
    )
    flat: Floats = np.log1p(power[hertz <= TOP_HZ].sum(axis=2)).ravel()
    return flat


def _with_both_classes(y: Bools, source: str) -> Bools:
    if min(y.sum(), (~y).sum()) < MIN_ROWS_A_CLASS:
        raise InputError(
            f"{source} gives {y.sum()} positive and {(~y).sum()} negative rows, and the experiments need "
            f"{MIN_ROWS_A_CLASS} of each. Give the whole data set."
        )
    return y
