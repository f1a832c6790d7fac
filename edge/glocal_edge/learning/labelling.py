"""Applying labels from a video to what the gateway recorded."""

from collections.abc import Sequence
from dataclasses import dataclass

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.recordings.labelling import check_fit
from glocal.recordings.labels import align
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE
from glocal_edge.store.labels import clear_labels, count_episodes, replace_labels, total_s
from glocal_edge.store.recordings import Mark, StoredRecording, list_marks, list_recordings
from glocal_edge.store.wearer import note_change, require_present

_LISTED = "`glocal-edge status` lists the recordings and the sync marks."


@dataclass(frozen=True)
class Placement:
    """How a video's clock relates to a recording's. With nothing given, they are the same."""

    recording: int | None = None
    flashes_s: Sequence[float] = ()
    """When the video shows the sync LED."""

    marks: Sequence[int] = ()
    """The presses that made those flashes. May be left out if there were no others."""

    offset_s: float = 0.0


@dataclass(frozen=True)
class Applied:
    recording: int
    start_s: float
    end_s: float
    labelled_s: float
    frozen_s: float
    missed_s: float
    """Labelled time for which the store has no samples."""

    episodes: int


def apply_labels(db: Database, intervals: Intervals, placement: Placement) -> Applied:
    """Label the stored samples, in place of their earlier labels, and ask for training."""
    if not len(intervals):
        raise InputError("The labels mark no time as frozen or reviewed. Check the file and the tier names.")
    with db.transaction():
        require_present(db)
        if placement.flashes_s:
            marks = _chosen_marks(db, placement)
            recording = _chosen_recording(db, marks[0].recording)
            intervals = align(intervals, placement.flashes_s, [mark.time_s for mark in marks])
        else:
            recording = _chosen_recording(db, placement.recording)
        intervals = align(intervals, [0.0], [placement.offset_s])
        start_s, end_s = float(intervals.start_s[0]), float(intervals.end_s[-1])
        applied = replace_labels(db, recording.id, intervals)
        if not len(applied):
            raise InputError(
                f"The labels run from {start_s:.1f} to {end_s:.1f} s and miss what is stored of recording "
                f"{recording.id}, from {recording.start_s:.1f} to {recording.end_s:.1f} s. "
                "Put them on its clock with --flash or --offset."
            )
        check_fit(intervals, f"recording {recording.id}", recording.start_s, recording.end_s)
        note_change(db)
    labelled_s, frozen_s = total_s(applied), total_s(applied[applied.label == FREEZE])
    missed_s = round(total_s(intervals) - labelled_s, 3)
    return Applied(recording.id, start_s, end_s, labelled_s, frozen_s, missed_s, count_episodes(applied))


def remove_labels(db: Database, recording: int | None) -> int:
    """Make all of a recording unknown again, and return its id."""
    with db.transaction():
        require_present(db)
        chosen = _chosen_recording(db, recording).id
        clear_labels(db, chosen)
        note_change(db)
    return chosen


def _chosen_recording(db: Database, wanted: int | None) -> StoredRecording:
    stored = [recording for recording in list_recordings(db) if recording.stored_s]
    found = [recording for recording in stored if wanted in (None, recording.id)]
    if len(found) == 1:
        return found[0]
    if wanted is not None:
        raise InputError(f"The store holds no samples of recording {wanted}. {_LISTED}")
    if not stored:
        raise InputError("The store holds no recording yet. For a file, use `glocal-edge learn --labels`.")
    raise InputError(f"There are {len(stored)} recordings. Choose with --recording or --flash. {_LISTED}")


def _chosen_marks(db: Database, placement: Placement) -> list[Mark]:
    marks = [mark for mark in list_marks(db) if placement.recording in (None, mark.recording)]
    if absent := set(placement.marks) - {mark.id for mark in marks}:
        raise InputError(f"There is no sync mark {min(absent)} to use. {_LISTED}")
    marks = [mark for mark in marks if mark.id in placement.marks or not placement.marks]
    if len(marks) != len(placement.flashes_s):
        raise InputError(
            f"Flashes given: {len(placement.flashes_s)}. Sync marks: {len(marks)}. "
            f"Give one --mark for each --flash. {_LISTED}"
        )
    if len({mark.recording for mark in marks}) > 1:
        raise InputError(
            "The gateway restarted between these sync marks, so they are on different clocks. "
            "Label each recording with its own --mark and --flash."
        )
    return marks
