"""Generated everyday movement with no freeze in it, from which the package's everyday windows are built."""
