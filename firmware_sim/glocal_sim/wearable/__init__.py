"""A simulated wearable: firmware that turns a recording into lines, and cables that carry them."""
