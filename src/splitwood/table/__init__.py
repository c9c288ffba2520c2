"""Files and frames to typed columns, and those to the numbers that the core reads."""
