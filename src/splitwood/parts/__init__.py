"""Learning from a table that is read a part at a time."""
