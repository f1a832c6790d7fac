"""The live page: each sensor's trace and health, the score and the cue."""
