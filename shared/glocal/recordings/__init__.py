"""Reading recordings and their labels, as devices and studies save them.

`finding` turns paths into recordings, each made of one `track` or of several that `joining` merges. To open
a track, a module of `formats` gives the file as a `table`. Then, alike for every format, `columns` and
`vendors` say what the columns are, `splitting` and `grouping` which of them and which `rows` belong together,
`clock` and `timeline` when each row was sampled, and `units` whether it is raw acceleration.
"""

from glocal.recordings.finding import describe_patients, find_recordings, open_recording
from glocal.recordings.options import ReadOptions
from glocal.recordings.reading import read
from glocal.recordings.recording import Recording

__all__ = ["ReadOptions", "Recording", "describe_patients", "find_recordings", "open_recording", "read"]
