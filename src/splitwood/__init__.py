"""Decision trees for real tables: no encoding, right by default, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splitwood.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
    from splitwood.explain.text import export_text
    from splitwood.model.file import load, save
    from splitwood.model.fitted import Model

__version__ = "0.1.0"
__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor", "Model", "export_text", "load", "save"]

# Names load on first use, so that predicting never waits for scikit-learn's import.
_HOMES = {
    "DecisionTreeClassifier": "estimators.cart",
    "DecisionTreeRegressor": "estimators.cart",
    "Model": "model.fitted",
    "export_text": "explain.text",
    "load": "model.file",
    "save": "model.file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'splitwood' has no attribute {name!r}")
    return getattr(import_module(f"splitwood.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
