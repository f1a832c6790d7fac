"""Goes once loop.py imports the new name."""

from glocal_edge.service.backlog import Backlog

Journal = Backlog
