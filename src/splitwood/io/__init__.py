"""Reads tables as people save them: any format to a grid of cells, and that to typed columns."""
