"""Grows one tree, with the exact engine, the histogram engine or the lookahead search."""
