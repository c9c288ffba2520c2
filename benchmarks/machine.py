import platform
import re
from importlib.metadata import version
from pathlib import Path

import xgboost
from joblib import cpu_count

from benchmarks.measure import Rows


def describe() -> Rows:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    peers = [
        f"{name} {version(name)}" for name in ("scikit-learn", "lightgbm", "catboost", "hessboost", "duckdb")
    ]
    yield ["Processor", "Software"]
    yield [
        f"{model[1] if model else platform.processor()}, {cpu_count()} cores",
        ", ".join(
            [
                f"{platform.system()}, Python {platform.python_version()}",
                *peers,
                f"xgboost {xgboost.__version__}",
            ]
        ),
    ]
