"""The whole loop as real processes: gateways learn, the hub trains, and a new gateway cues with its model."""
