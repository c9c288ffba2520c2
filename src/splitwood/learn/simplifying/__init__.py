"""Makes a grown tree's splits easier to read: round thresholds, and short lists of categories."""
