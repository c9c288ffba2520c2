"""Growing trees: one loop over the compiled kernels, steered by a recipe."""
