"""Live sensors: bytes from a port, lines from the bytes, a clock for the lines, and samples at 64 Hz."""

from glocal_edge.inputs.live import Input, InputHealth, InputSettings, open_input

__all__ = ["Input", "InputHealth", "InputSettings", "open_input"]
