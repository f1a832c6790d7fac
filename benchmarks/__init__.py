"""Measurements, run by hand. docs/figures/ gives their commands and results."""
