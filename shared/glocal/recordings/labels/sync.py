"""Moving labels from the video's clock to the device's, by marks that both show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glocal.errors import InputError
from glocal.signals.intervals import Intervals

MAX_DRIFT = 0.01
"""Clocks differ by parts in a million, and 29.97 frames a second read as 30 by one in a thousand."""

MAX_MARK_ERROR_S = 0.5


def align(intervals: Intervals, video_marks_s: Sequence[float], device_marks_s: Sequence[float]) -> Intervals:
    """Intervals on the device's clock. One pair of marks gives the offset, and more give the drift too."""
    video_s, device_s = np.sort(video_marks_s), np.sort(device_marks_s)
    if len(video_s) != len(device_s) or not len(video_s) or not np.isfinite([video_s, device_s]).all():
        raise InputError(
            f"There are {len(video_s)} sync marks in the video and {len(device_s)} on the device. "
            "Give the video's time in seconds for each of the device's marks."
        )
    video_mean_s, device_mean_s = video_s.mean(), device_s.mean()
    video_s, device_s = video_s - video_mean_s, device_s - device_mean_s
    pace = (video_s @ device_s) / (video_s @ video_s) if video_s.any() else 1.0
    if abs(pace - 1) > MAX_DRIFT or np.abs(pace * video_s - device_s).max() > MAX_MARK_ERROR_S:
        raise InputError(
            f"The sync marks disagree: they are {np.diff(video_s).round(2).tolist()} s apart in the video "
            f"and {np.diff(device_s).round(2).tolist()} s on the device. Check that they are the same marks."
        )
    start_s, end_s = (device_mean_s + pace * (s - video_mean_s) for s in (intervals.start_s, intervals.end_s))
    return replace(intervals, start_s=start_s, end_s=end_s)
