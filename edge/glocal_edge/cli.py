"""The `glocal-edge` command line."""

import os

from glocal.programs.console import Program

# Before NumPy loads: idle BLAS threads cost start time, and spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

main = Program(
    "glocal-edge",
    about="""The gateway: detects freezing of gait on the wearer's device. Research software, not a medical
    device.

    \b
    Example:
      glocal-edge learn visit1.csv --state wearer
      glocal-edge detect visit2.csv --state wearer
    """,
    package="glocal_edge.commands",
    summaries={
        "run": "Detect and cue from live sensors, and exchange models with the hub.",
        "scan": "List the Bluetooth sensors that are near.",
        "inspect": "Show what is read from a recording.",
        "learn": "Add labelled recordings, retrain and queue the upload.",
        "detect": "Score a recording and print the cue as CSV.",
        "label": "Apply label intervals to what the gateway recorded.",
        "status": "Show the store, the models and the outbox.",
        "doctor": "Check the sensor, state, clock, broker and model.",
        "episodes": "Print the episode log as CSV.",
        "report": "Write the wearer's report as HTML or CSV.",
        "pin": "Fix the wearer's model, correction and threshold.",
        "forget": "Erase the wearer's data and withdraw their contribution.",
    },
    extra="report",
)
