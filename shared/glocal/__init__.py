"""Detect freezing of gait in accelerometer recordings.

    model = glocal.train("study/")
    glocal.detect(glocal.read("walk.csv"), model).to_pandas()

The packages below this one are what the gateway, the hub and the simulator share.
"""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glocal.interface import analyse, detect, load_model, read, train

__all__ = ["analyse", "detect", "load_model", "read", "train"]
__version__ = "0.2.0"

# onnxruntime reports usage to its vendor unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """The interface loads on first use, so that importing Glocal costs nothing."""
    if name not in __all__:
        raise AttributeError(f"glocal has no {name!r}. It has {', '.join(__all__)}.")
    import glocal.interface

    return getattr(glocal.interface, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
