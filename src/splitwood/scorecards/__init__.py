"""Scorecards: two-class additive models as bands with whole points."""
