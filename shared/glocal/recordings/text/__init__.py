"""From the bytes of a file to the names and numbers of its table."""
