"""Reading recordings and their labels, as devices and studies save them.

`finding` turns paths into recordings, each made of one `track` (a file) or of several that `joining` merges.
To open a track, `text` finds the table in the file, `formats` and `columns` say what its columns are, `clock`
when its rows were sampled and `units` whether they are raw acceleration.
"""

from glocal.recordings.finding import describe_patients, find_recordings, open_recording
from glocal.recordings.options import ReadOptions
from glocal.recordings.recording import Recording

__all__ = ["ReadOptions", "Recording", "describe_patients", "find_recordings", "open_recording"]
