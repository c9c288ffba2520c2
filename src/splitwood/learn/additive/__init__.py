"""The steps of fitting an additive model. docs/additive.md describes the method."""
