"""The HTML report of `glocal-sim evaluate` and `glocal-sim demo`."""
