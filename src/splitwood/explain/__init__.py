"""Ways to read a fitted model."""
