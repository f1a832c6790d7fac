"""What the reports share. The pages and plots need the `report` extra."""
