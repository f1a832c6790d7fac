"""The `glocal-sim` command line."""

from glocal.programs.console import Program

main = Program(
    "glocal-sim",
    about="""The simulator: replays recordings through the gateway's and the hub's own code.

    \b
    Example:
      glocal-sim fetch
      glocal-sim demo --out out
    """,
    package="glocal_sim.commands",
    summaries={
        "demo": "Run a broker, a hub and one gateway a patient as real processes.",
        "fetch": "Download the Daphnet recordings.",
        "train": "Train a model from recordings in one process.",
        "evaluate": "Score the detector on patients that it did not learn from.",
        "analyse": "Find episodes and percent time frozen in recordings.",
        "export": "Write the whole detector as one ONNX file or as C.",
        "replay": "Play a recording as a wearable would send it.",
        "reproduce": "Run the experiments of the GLocal-LS-SVM paper.",
        "fleet": "Load the hub with many gateways' uploads.",
        "chaos": "Run a fleet under a seeded schedule of faults.",
        "everyday": "Rebuild the windows of everyday life that Glocal ships.",
    },
    extra="sim",
)
