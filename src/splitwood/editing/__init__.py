"""Steering a single tree by hand: `TreeEditor`, and its page in a browser."""
