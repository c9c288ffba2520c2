"""The learners: plain, frozen settings with a `fit` that turns a Dataset into a Model."""
