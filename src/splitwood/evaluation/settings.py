"""Builds a learner from a method's name and a flat mapping of settings.

`estimator__max_depth` is a setting of an ensemble's tree, and `boosting__max_depth` one of a stack's member.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from splitwood.learn.ensemble.base import MetaLearner
from splitwood.learn.ensemble.stacking import DEFAULT_MEMBERS
from splitwood.learn.learner import Learner
from splitwood.methods import METHODS, Task, find_method, method_names
from splitwood.notices import InputError, Option, Setting

# As for the estimators, either of these asks for the greedy tree, unless `size` says otherwise.
SIZE_LIMITS = "max_depth", "max_leaf_nodes"
# These settings are worked out from the table and the option that each maps to.
_OWN_OPTIONS = {
    "categorical_features": "categorical",
    "missing_values": "missing_values",
    "weight_type": "frequency",
    "positive": "positive",
    "threshold": "threshold",
    "costs": "costs",
}


def _own_names(method: str) -> set[str]:
    found = find_method(method)
    return {name for task in found.tasks for name in found.learner_class.setting_names(task)}


def _member_name(method: str) -> str:
    return method.replace("-", "_")


def setting_names(method: str) -> set[str]:
    """Return the names of a method's settings for any task, with those of its tree or members."""
    names = _own_names(method)
    if "estimator" in names:
        names |= {f"estimator__{name}" for tree in method_names("tree") for name in _own_names(tree)}
    if "estimators" in names:
        names |= {f"{_member_name(member)}__{name}" for member in METHODS for name in _own_names(member)}
    return names


def with_default_size(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return CART's settings for a readable tree, unless they size it in another way."""
    is_sized = any(settings.get(name) is not None for name in (*SIZE_LIMITS, "ccp_alpha"))
    return {"size": "best" if is_sized or settings.get("prune", "auto") != "auto" else "readable", **settings}


def refuse_own_options(names: Iterable[str]) -> None:
    """Refuse the settings that must be given through an option instead."""
    for name in names:
        if option := _OWN_OPTIONS.get(name.rpartition("__")[2]):
            raise InputError("bad_option", f"{name} has an option of its own: ", Option(option), ".")


def make_learner(method: str, task: Task, settings: Mapping[str, Any]) -> Learner:
    own, nested = dict[str, Any](), dict[str, dict[str, Any]]()
    for name, value in settings.items():
        owner, _, inner = name.rpartition("__")
        (nested.setdefault(owner, {}) if owner else own)[inner] = value
    if "estimators" in _own_names(method):
        seed = {"random_state": own.get("random_state", 0)}
        own["estimators"] = {
            name: _checked_learner(member, task, seed | nested.pop(name, {}), name)
            for name, member in stack_members(own.get("estimators")).items()
        }
    elif (tree := own.get("estimator")) is not None:
        if tree not in method_names("tree"):
            raise ValueError(f"estimator must be one of {', '.join(method_names('tree'))}, not {tree!r}.")
        own["estimator"] = _checked_learner(tree, task, nested.pop("estimator", {}), "estimator")
    learner = _checked_learner(method, task, own)
    if isinstance(learner, MetaLearner) and "estimator" in nested:
        _check_names(learner.tree().method, task, nested["estimator"], "estimator")
        learner = learner.with_tree_settings(nested.pop("estimator"))
    for owner, unused in nested.items():
        fault = f" doesn't apply, since {owner} isn't among the estimators."
        raise InputError("bad_setting", Setting(f"{owner}__{min(unused)}", unused[min(unused)]), fault)
    return learner


def stack_members(given: Any) -> dict[str, str]:
    """Return the method of each of a stack's members, by the member's name."""
    methods = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    methods = list(DEFAULT_MEMBERS.values()) if given is None else methods
    are_known = isinstance(methods, list | tuple) and all(name in list(METHODS) for name in methods)
    if not (are_known and 0 < len(methods) == len(set(methods))):
        raise ValueError(
            f"estimators takes methods' names, each once, such as cart,forest,boosting, not {given!r}."
        )
    return {_member_name(method): method for method in methods}


def _checked_learner(method: str, task: Task, settings: dict[str, Any], owner: str = "") -> Learner:
    _check_names(method, task, settings, owner)
    return find_method(method).make_learner(task, **settings)


def _check_names(method: str, task: Task, settings: dict[str, Any], owner: str) -> None:
    found = find_method(method)
    if task in found.tasks and (foreign := settings.keys() - found.learner_class.setting_names(task)):
        name, kind = (f"{owner}__{min(foreign)}", f"{method} {task}") if owner else (min(foreign), task)
        raise InputError("bad_setting", Setting(name, settings[min(foreign)]), f" doesn't apply to {kind}.")
