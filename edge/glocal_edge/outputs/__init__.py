"""What the wearer and the camera perceive: the cue, its mute button, and the sync button with its LED."""

from glocal_edge.outputs.cue import Cue, CueSettings, open_cue
from glocal_edge.outputs.sync import SyncButton, SyncSettings, open_sync_button

__all__ = ["Cue", "CueSettings", "SyncButton", "SyncSettings", "open_cue", "open_sync_button"]
