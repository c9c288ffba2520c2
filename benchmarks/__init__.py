"""Splitwood beside its peers. `python -m benchmarks` rewrites the tables in docs/performance.md."""
