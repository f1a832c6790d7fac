"""Outcome measures for every recording of a study: `glocal-sim analyse`."""
