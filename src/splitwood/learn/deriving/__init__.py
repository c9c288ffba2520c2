"""Chooses the columns to derive from those of a table, by how they do on held-out rows."""
