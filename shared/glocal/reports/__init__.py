"""What the HTML reports share. `spans` and `envelope` need only NumPy; the rest needs the `report` extra."""
