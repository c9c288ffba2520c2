"""Tables as people save them: any format to a grid of cells, and those to typed columns."""
