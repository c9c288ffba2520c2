"""The ensemble methods: bagging, forests, AdaBoost, gradient boosting and stacking."""
