"""From samples at any rate to one row of features every half second."""
