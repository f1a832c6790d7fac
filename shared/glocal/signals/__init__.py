"""Named sensors, their samples, and putting them on one 64 Hz clock."""
