"""The parts of gradient boosting: its losses, its rounds, and the trials that choose its settings."""
