"""Reading recordings and their labels, as devices and studies save them."""

from glocal.recordings.finding import describe_patients, find_recordings, open_recording
from glocal.recordings.options import ReadOptions
from glocal.recordings.recording import Recording

__all__ = ["ReadOptions", "Recording", "describe_patients", "find_recordings", "open_recording"]
