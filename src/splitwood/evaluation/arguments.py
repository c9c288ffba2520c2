"""Sorts the keywords of `fit` and `compare` into what reads the table, what decides, and what is learned."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.evaluation.decisions import DecisionOptions, make_decision_options
from splitwood.evaluation.labelled import with_test_table
from splitwood.evaluation.preparation import read_training_table
from splitwood.evaluation.settings import refuse_own_options
from splitwood.evaluation.suited_losses import names_regression_loss
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.keywords import READING_KEYWORDS, make_read_options, refuse_unknown
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ROLE_KEYWORDS, ColumnRoles, make_roles
from splitwood.io.sources import TableSource
from splitwood.methods import METHODS, find_method
from splitwood.notices import InputError, Notice, Option, ignore
from splitwood.progress import stage

_KEYWORDS = (*ROLE_KEYWORDS, "test", *DecisionOptions._fields, *READING_KEYWORDS, "notify")


@dataclass(frozen=True, eq=False)
class Arguments:
    """The checked arguments of one call."""

    source: TableSource
    test: TableSource | None
    reading: ReadOptions
    roles: ColumnRoles
    decision_options: DecisionOptions
    settings: dict[str, Any]  # the method's
    notes: list[Notice]  # it gains each notice that goes to `reading.notify`

    def read_whole(self) -> TrainingTable:
        """Read the table, and the test table if there is one, into memory."""
        with stage("Reading"):
            data = read_training_table(self.source, self.reading, self.roles)
            return data if self.test is None else with_test_table(data, self.test, self.reading)


def method_named(given: Any, keyword: str) -> str:
    """Return the name of a method, after checking that the value of this keyword is one."""
    if isinstance(given, str):
        return find_method(given).name
    kind = (given if isinstance(given, type) else type(given)).__name__
    stem = kind.removesuffix("Classifier").removesuffix("Regressor")
    example = next((method.name for method in METHODS.values() if method.estimator == stem), None)
    advice = " Pass its settings as keywords, such as max_depth=3." * (example is not None)
    fault = f" takes a method's name, such as {example or 'cart'!r}, not {'None' if given is None else kind}."
    raise InputError("bad_option", Option(keyword), fault, advice)


def make_arguments(
    function: str,
    data: Any,
    target: Any,
    options: Mapping[str, Any],
    setting_names: Collection[str],
    other_keywords: Collection[str] = (),
) -> Arguments:
    """Check a call's arguments. The caller deals with its `other_keywords` itself."""
    keywords = [*_KEYWORDS, *other_keywords]
    refuse_unknown(function, options, [*keywords, *sorted(setting_names)])
    # `compare` fits its winner later, by when the caller may have edited a dict or a table of costs.
    options = {
        name: deepcopy(one) if name == "costs" or isinstance(one, dict | list | np.ndarray) else one
        for name, one in options.items()
    }
    settings = {name: value for name, value in options.items() if name not in keywords}
    refuse_own_options(settings)
    notes, listener = list[Notice](), options.get("notify") or ignore

    def notify(notice: Notice) -> None:
        notes.append(notice)
        listener(notice)

    reading, roles = make_read_options(options, notify), make_roles(target, options)
    if roles.task is None and roles.target not in roles.categorical and names_regression_loss(settings):
        roles = replace(roles, task="regression")  # so that a few counts aren't taken for classes
    test = None if options.get("test") is None else TableSource(options["test"])
    decision_options = make_decision_options(options, reading)
    return Arguments(TableSource(data), test, reading, roles, decision_options, settings, notes)
