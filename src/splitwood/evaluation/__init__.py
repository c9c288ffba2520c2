"""Scores models against the true values, and fits and compares methods on held-out rows."""
