"""A real fleet under a seeded schedule of faults, and an audit of what is left."""
