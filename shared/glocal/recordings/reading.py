"""`glocal.read`: one recording from a file, a DataFrame or an array."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from glocal.recordings.finding import labelled, only_recording, open_recording
from glocal.recordings.labels import Tiers
from glocal.recordings.options import ReadOptions
from glocal.recordings.patients import Register
from glocal.recordings.recording import Recording
from glocal.recordings.source import Source
from glocal.recordings.track import tracks_of

AnyPath: TypeAlias = str | os.PathLike[str]


def read(
    source: Any,
    *,
    sensor: str | None = None,
    rate: float | None = None,
    unit: str | None = None,
    columns: str | Sequence[str | int] | None = None,
    subject: str | int | None = None,
    labels: AnyPath | Sequence[AnyPath] = (),
    frozen_tier: str | Sequence[str] = (),
    reviewed_tier: str | Sequence[str] = (),
    uncertain_tier: str | Sequence[str] = (),
    ignored_tier: str | Sequence[str] = (),
    no_freezes: bool = False,
    patient: str | None = None,
    site: str | None = None,
) -> Recording:
    """One recording from a path, a pandas DataFrame, or an (n, 3) array.

    A DataFrame's columns are understood as a file's are, and its index may be the time. Wherever there is
    doubt, an `InputError` names the keyword that settles it.

    Args:
        sensor: where one unnamed sensor was worn, such as "left_ankle", or which named sensor to read.
        rate: samples a second, if there is no clock or a doubtful one.
        unit: "g", "mg" or "m/s^2", in place of the source's own.
        columns: x, y and z, or time, x, y and z, by name or by number from 1; or text that one
            accelerometer's names share.
        subject: whose rows to read, in a table with a subject column.
        labels: a label file, or one from each rater. The tier keywords say what its names mean.
        no_freezes: all of the recording was reviewed, and holds no freeze.
        patient, site: whose recording it is, for training. A file's name gives the patient otherwise.
    """
    chosen = columns if columns is None or isinstance(columns, str) else ",".join(map(str, columns))
    options = ReadOptions(sensor, rate, unit, chosen, None if subject is None else str(subject))
    if isinstance(source, str | os.PathLike):
        recording = open_recording(Path(source), options)
    else:
        recording = _from_memory(source, options)
    files = [Path(labels)] if isinstance(labels, str | os.PathLike) else list(map(Path, labels))
    named = (frozen_tier, reviewed_tier, uncertain_tier, ignored_tier)
    tiers = Tiers(*((names,) if isinstance(names, str) else tuple(names) for names in named))
    recording = replace(labelled(recording, files, tiers, no_freezes), site=site or recording.site)
    return replace(recording, patient=str(patient), patient_is_known=True) if patient else recording


def _from_memory(data: Any, options: ReadOptions) -> Recording:
    from glocal.recordings.frames import frame_table, matrix_table

    is_frame = hasattr(data, "iloc") and hasattr(data, "columns")
    name = Path("DataFrame" if is_frame else "array")
    table = (frame_table if is_frame else matrix_table)(data, Source(name))
    tracks = [track.checked() for track in tracks_of([table], options)]
    recording = only_recording(name, Register().recordings_of(tracks))
    return replace(recording, patient_is_known=bool(tracks[0].subject))
