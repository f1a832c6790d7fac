"""The gateway: one wearer's sensors, store, training and cue."""
