"""Moved to `glocal.methods`. What is left here goes as soon as its last users have moved."""
