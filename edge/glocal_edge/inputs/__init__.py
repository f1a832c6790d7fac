"""Live sensors. A source gives readings, its channel times and resamples them, and the input joins all."""

from glocal_edge.inputs.health import InputHealth, SensorHealth
from glocal_edge.inputs.live import Input, open_input
from glocal_edge.inputs.settings import InputSettings

__all__ = ["Input", "InputHealth", "InputSettings", "SensorHealth", "open_input"]
