"""Label files, as raters and their tools save them.

`tables`, `elan_text`, `eaf` and `boris` read a file's `annotations`. `tiers` says what each means, with
the help of `wording`, and `raters` turns them into intervals. `glocal.recordings.labelling` then checks those
against the samples. `review` writes detections for a rater to correct.
"""

from glocal.recordings.labels.files import read_label_files
from glocal.recordings.labels.options import label_file_options, no_freezes_option, tier_options
from glocal.recordings.labels.sync import align
from glocal.recordings.labels.tiers import Tiers

__all__ = ["Tiers", "align", "label_file_options", "no_freezes_option", "read_label_files", "tier_options"]
