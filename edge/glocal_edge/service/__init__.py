"""`glocal-edge run`. The main thread detects; the disk, the network and training each work beside it."""
