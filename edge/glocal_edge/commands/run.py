"""`glocal-edge run`"""

import ctypes

import click

from glocal_edge.config import LINK_FLAGS, Config, config_options
from glocal_edge.service.serve import serve

_M_ARENA_MAX = -8


@click.command("run")
@config_options("input", "model", "page", *LINK_FLAGS, "method", "sensitivity")
def command(config: Config) -> None:
    """Detect and cue from live sensors, record them, and exchange models with the hub if there is one.

    Prints each decision as a line of JSON. SIGTERM or Ctrl-C stops it cleanly, and SIGUSR1 is a press of
    the sync button. When stdin ends, it finishes storing and training, and delivers its upload.

    \b
    Example:
      glocal-edge run --state wearer --input /dev/ttyACM0 --bundle p01.bundle
      glocal-edge run --state wearer --model model.onnx --input ankle=ble://0C:8C:DC:12:34:56 --page
      glocal-sim replay S02R02.txt | glocal-edge run --state wearer
    """
    _share_one_heap()
    serve(config)


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, which costs 3 MB and gains Python's threads nothing."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
