"""From labelled windows to support vectors, and from support vectors to models."""
