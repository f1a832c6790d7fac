"""Bluetooth Low Energy sensors: a module for each maker's protocol, and the radio that they share."""
