"""The `glocal-hub` command line."""

from glocal.programs.console import Program

main = Program(
    "glocal-hub",
    about="""The hub: trains a model for each site from the gateways' support vectors and sends it back.

    \b
    Example:
      glocal-hub init --state hub
      glocal-hub enroll P01 --state hub
      glocal-hub run --state hub
    """,
    package="glocal_hub.commands",
    summaries={
        "init": "Make the certificate authority, signing key and Mosquitto configuration.",
        "enroll": "Write the bundle that lets one gateway join.",
        "assign": "Set or change the site of wearers.",
        "run": "Take uploads, retrain and publish the model.",
        "status": "Show the gateways, the models and who needs attention.",
        "export": "Write a model as an ONNX file.",
        "models": "List model versions with their contributors.",
        "hold": "Stage new models instead of releasing them.",
        "release": "Release the newest model and end a hold.",
        "rollback": "Return the fleet to an earlier model and hold it.",
        "trust": "Overrule screening for a wearer who is left out.",
        "revoke": "Shut a gateway out at once.",
        "renew": "Renew a gateway's bundle, or the hub's own certificates.",
        "forget": "Withdraw a wearer's contribution and every model it shaped.",
    },
    extra="hub",
)
