"""Simulated wearables: firmware that turns a recording into packets, and the links that carry them."""
