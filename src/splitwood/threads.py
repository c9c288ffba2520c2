"""How many threads `n_jobs` asks for."""

MOST_THREADS = 1024


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use; -2 leaves one free, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MOST_THREADS)
    from joblib import cpu_count  # honours affinity and container quotas, but is slow to import

    return max(1, cpu_count() + 1 + int(n_jobs or -1))
