"""Reading the label files of one recording."""

import logging
from collections.abc import Sequence
from pathlib import Path

from glocal.errors import InputError
from glocal.recordings.labelling import Labels
from glocal.recordings.labels.annotations import FORMS, LabelFile
from glocal.recordings.labels.raters import agreed, ratings_in
from glocal.recordings.labels.tiers import Tiers
from glocal.recordings.sheets import read_sheet
from glocal.recordings.source import Source
from glocal.recordings.track import Track

log = logging.getLogger(__name__)


def read_label_files(
    paths: Sequence[str | Path], tiers: Tiers, tracks: Sequence[Track] = (), *, offset_is_given: bool = False
) -> Labels:
    """Each rater's labels and what they agree on, on the clock of the recording that `tracks` make."""
    ratings = {}
    for path in dict.fromkeys(map(Path, paths)):
        file = _read(Source(path))
        shift_s = _shift_s(path, file, tracks, offset_is_given)
        for rater, rating in ratings_in(str(path), file, tiers).items():
            ratings[f"{path} ({rater})" if rater else str(path)] = rating.shifted(shift_s)
    labels = agreed(list(ratings.values()))
    if len(ratings) > 1:
        log.info("Time on which %s differ stays unknown.", " and ".join(ratings))
    return Labels({name: rating.known for name, rating in ratings.items()}, labels)


def _read(source: Source) -> LabelFile:
    from glocal.recordings.labels import boris, eaf, elan_text, tables  # which most commands never need

    by_suffix = {".eaf": eaf.read_eaf, ".boris": boris.read_project}
    if reader := by_suffix.get(source.plain_name.suffix.lower()):
        file = reader(source)
    else:
        sheet = read_sheet(source, tables.is_header)
        file = tables.read_table(sheet, sheet.header) if sheet.header else elan_text.read_rows(sheet.rows)
    if not file.annotations and not file.offsets_s:
        raise InputError(f"{source} holds no intervals. {FORMS}")
    return file


def _shift_s(path: Path, file: LabelFile, tracks: Sequence[Track], offset_is_given: bool) -> float:
    """A file that Glocal wrote is on the video's clock, and remembers its recording and the offset."""
    for track in tracks:
        if (offset_s := file.offsets_s.get(track.source.plain_name.name)) is not None:
            return 0.0 if offset_is_given else track.shift_s - offset_s
    if tracks and file.offsets_s:
        written = f"{path} was written for {', '.join(map(repr, file.offsets_s))}"
        if any(file.offsets_s.values()) and not offset_is_given:
            raise InputError(
                f"{written}, with an offset. For another file, give that file's offset in a manifest."
            )
        log.warning("%s. Check that it belongs to %s.", written, tracks[0].source)
    return 0.0
