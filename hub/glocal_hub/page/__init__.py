"""The read-only fleet page."""
