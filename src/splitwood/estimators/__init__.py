"""The scikit-learn estimators. Each turns its parameters into a learner from splitwood.learn."""
