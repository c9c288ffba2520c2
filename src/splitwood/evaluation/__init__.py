"""Scores a model against the true values."""
