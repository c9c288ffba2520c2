"""Tunes the command's own process to start and end quickly. The library must never call this."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from splitwood.imports import hiding

# These need scikit-learn only for its metrics, and only once their other work is done.
_SCORE_AT_THE_END = ("fit", "evaluate")


@contextmanager
def own_process() -> Iterator[Callable[[str], None]]:
    """Yield a function that imports what a subcommand needs. The process should end with the block."""

    def load_subcommand(name: str) -> None:
        if name in _SCORE_AT_THE_END:
            from splitwood.evaluation.metrics import metrics_in_subprocess

            helpers.enter_context(metrics_in_subprocess())
        # Arrow and scikit-learn look for pandas once, and the command gives them no frames.
        with hiding("pandas"):
            import_module(f"splitwood.cli.{name}")
            if arrow := sys.modules.get("pyarrow"):
                arrow.array([])  # which is when it looks
        gc.freeze()
        gc.enable()

    # Once NumPy is imported, its idle BLAS threads would spin for a tenth of a second on the other cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    gc.disable()  # imports make many objects and next to no garbage
    try:
        with ExitStack() as helpers:
            yield load_subcommand
    finally:
        gc.freeze()  # or the interpreter's exit would look through them all
