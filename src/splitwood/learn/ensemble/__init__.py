"""Learning with many trees."""
