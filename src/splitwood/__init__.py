"""Decision trees for real tables: no encoding, right by default, and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splitwood.data.time_split import TimeSplit
    from splitwood.draw.dot import export_dot
    from splitwood.draw.pyplot import plot_tree
    from splitwood.draw.svg import export_svg
    from splitwood.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
    from splitwood.estimators.bagging import BaggingClassifier, BaggingRegressor
    from splitwood.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
    from splitwood.estimators.c45 import C45Classifier
    from splitwood.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
    from splitwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
    from splitwood.estimators.forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from splitwood.estimators.id3 import ID3Classifier, ID3Regressor
    from splitwood.estimators.lookahead import LookaheadTreeClassifier, LookaheadTreeRegressor
    from splitwood.estimators.stacking import StackingClassifier, StackingRegressor
    from splitwood.evaluation.gains import gains_table
    from splitwood.evaluation.scores import evaluate
    from splitwood.explain.rules import export_rules, rules
    from splitwood.explain.shap import shap_values
    from splitwood.explain.split_diagnostics import split_table
    from splitwood.explain.text import export_text
    from splitwood.export.onnx import export_onnx
    from splitwood.export.python import export_python
    from splitwood.export.sql import export_sql
    from splitwood.learn.tree.repruning import prune
    from splitwood.model.file import load, save
    from splitwood.model.fitted import Model, with_decision
    from splitwood.report.page import export_html

__version__ = "0.1.0"
__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "C45Classifier",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "ID3Regressor",
    "LookaheadTreeClassifier",
    "LookaheadTreeRegressor",
    "Model",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "StackingClassifier",
    "StackingRegressor",
    "TimeSplit",
    "evaluate",
    "export_dot",
    "export_html",
    "export_onnx",
    "export_python",
    "export_rules",
    "export_sql",
    "export_svg",
    "export_text",
    "gains_table",
    "load",
    "plot_tree",
    "prune",
    "rules",
    "save",
    "shap_values",
    "split_table",
    "with_decision",
]

# Names load on first use, so that predicting never waits for scikit-learn's import.
_HOMES = {
    "export_onnx": "export.onnx",
    "export_python": "export.python",
    "export_sql": "export.sql",
    "export_html": "report.page",
    "plot_tree": "draw.pyplot",
    "export_dot": "draw.dot",
    "export_svg": "draw.svg",
    "shap_values": "explain.shap",
    "export_rules": "explain.rules",
    "rules": "explain.rules",
    "gains_table": "evaluation.gains",
    "evaluate": "evaluation.scores",
    "with_decision": "model.fitted",
    "TimeSplit": "data.time_split",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRegressor": "estimators.boosting",
    "StackingClassifier": "estimators.stacking",
    "StackingRegressor": "estimators.stacking",
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "BaggingClassifier": "estimators.bagging",
    "BaggingRegressor": "estimators.bagging",
    "ExtraTreesClassifier": "estimators.forest",
    "ExtraTreesRegressor": "estimators.forest",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "C45Classifier": "estimators.c45",
    "LookaheadTreeClassifier": "estimators.lookahead",
    "LookaheadTreeRegressor": "estimators.lookahead",
    "CHAIDClassifier": "estimators.chaid",
    "CHAIDRegressor": "estimators.chaid",
    "ID3Classifier": "estimators.id3",
    "ID3Regressor": "estimators.id3",
    "prune": "learn.tree.repruning",
    "split_table": "explain.split_diagnostics",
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
