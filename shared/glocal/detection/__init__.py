"""From samples to the cue."""
