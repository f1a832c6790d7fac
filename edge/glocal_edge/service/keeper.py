"""Goes once loop.py imports the new name."""

from glocal_edge.service.background import Background

Keeper = Background
