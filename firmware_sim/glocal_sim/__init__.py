"""The simulator: wearables, demo, evaluation and fault runs on the real gateway and hub."""
