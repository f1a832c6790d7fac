"""What the three programs share: the command line and the state folder."""
