"""What the gateway, the hub and the simulator share: recordings, features, mathematics and formats."""

import os

__version__ = "0.2.0"

# onnxruntime reports usage to its vendor unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
