"""Scoring the real training and detection code on patients that it did not learn from."""
