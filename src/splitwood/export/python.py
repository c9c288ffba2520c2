"""A model as a Python module that needs only the standard library."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from splitwood.data.targets import LARGEST_TARGET
from splitwood.export.program import RATE_NOTE, Given, Program, lower
from splitwood.export.python_cells import Constants, reading_options
from splitwood.export.python_helpers import helpers
from splitwood.export.python_operations import Expressions
from splitwood.model.intervals import USUAL_COVERAGE
from splitwood.model.selecting import model_of

_HEADER = '''"""A Splitwood model ({title}). A row is a dict by column name, with None if missing.{notes}"""

import datetime
import math
import re
from math import inf
from typing import Any, NamedTuple

COLUMNS = {columns!r}
CLASSES = {classes!r}
'''


def export_python(
    model: Any, *, offset: str | None = None, exposure: str | None = None, interval: float | None = None
) -> str:
    """Return the source of a Python module that needs only the standard library.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to export.
    offset : str, default=None
        For a model that was fitted with one: the offset's column, if not the one that the model names.
    exposure : str, default=None
        For a model that was fitted with one: the column that the module multiplies the rate by, unless a call
        says otherwise. None gives the rate.
    interval : float, default=None
        The coverage that `predict_interval` has unless a call says otherwise. None means 0.9.

    Returns
    -------
    str
        A module with `predict(row)`, for classes `predict_proba(row)`, for a scorecard `points(row)`, and for
        a regression that has intervals `predict_interval(row, coverage)`. A row is a dict that has every name
        in the module's `COLUMNS`, with None for a missing value. They take `offset=` and `exposure=` if the
        model does.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> module = {}
    >>> exec(sw.export_python(tree), module)
    >>> module["predict"]({"age": 55})
    'yes'
    """
    return _Module(lower(model_of(model), offset, exposure, interval)).text()


class _Module:
    """Writes the module. Its callers choose the exposure and the coverage, so the program's are defaults."""

    def __init__(self, asked: Program) -> None:
        trained = asked.model.targets[0].exposure
        self._program = program = replace(
            asked,
            exposure=asked.exposure or (Given("exposure", trained) if trained else None),
            coverage=asked.coverage or USUAL_COVERAGE,
        )
        self._is_rate, self._constants = asked.is_rate, Constants()
        self._expressions = Expressions(program, self._constants)
        self._roles = [given.role for given in program.givens]
        defaults = {given.role: given.column.name for given in asked.givens}
        keywords = "".join(f", {role}={defaults.get(role)!r}" for role in self._roles)
        self._keywords = keywords and f", *{keywords}"
        self._results = f"_results(_read(row){''.join(f', _{role}(row, {role})' for role in self._roles)})"

    def text(self) -> str:
        program, expressions = self._program, self._expressions
        results = (
            f"def _results({', '.join(['row', *self._roles])}):\n    return {program.results(expressions)}"
        )
        givens = map(self._given, program.givens)
        own = [*self._public(), expressions.reader(), *givens, *expressions.derivers, results]
        trees, carried = list(expressions.trees()), helpers("\n".join(own))
        parts = [self._header() + "\n".join(self._constants.lines), *own, *trees, *carried]
        return "\n\n\n".join(parts + (self._intervals(carried) if program.intervals else [])) + "\n"

    def _header(self) -> str:
        program = self._program
        classes = [labels for _, labels, _ in program.outputs()]
        notes = [f"{RATE_NOTE} For a total, give exposure= a number or a column's name."] * self._is_rate
        if quantiles := program.model.targets[0].quantiles:
            notes.append(f"It predicts the quantiles {', '.join(map(str, quantiles))}.")
        notes += ["predict_interval, and all that only it needs, is at the end."] * bool(program.intervals)
        return _HEADER.format(
            title=program.model.title,
            notes="\n".join(["\n", *notes, ""]) if notes else "",
            columns=list(program.columns),
            classes=classes[0] if len(classes) == 1 else classes,
        )

    def _public(self) -> Iterator[str]:
        program, results = self._program, self._results
        outputs = list(program.outputs())
        predict, predict_proba = (
            f"def {name}(row{self._keywords}):\n    " for name in ("predict", "predict_proba")
        )
        if not program.model.is_classifier:
            is_single = len(outputs) == 1 and not program.model.targets[0].quantiles
            yield f"{predict}return " + (f"{results}[0]" if is_single else f"list({results})")
            return
        results, choice = (
            f"[min(share, 1.0) for share in {results}]",
            program.choice(self._expressions, "shares"),
        )
        shares = f"predict_proba(row{''.join(f', {role}={role}' for role in self._roles)})"
        if len(outputs) == 1:
            reading = f"shares = {shares}" if program.decisions is None else "row = _read(row)"
            yield f"{predict}{reading}\n    return CLASSES[{choice}]"
            summary = '"""Return the probabilities, in the order of CLASSES."""'
            yield f"{predict_proba}{summary}\n    return {results}"
            if points := self._expressions.points:
                yield f"def points(row):\n    row = _read(row)\n    return round({points}[0])"
            return
        spans = ", ".join(f"results[{places.start}:{places.stop}]" for _, _, places in outputs)
        yield f"{predict}return [labels[{choice}] for labels, shares in zip(CLASSES, {shares})]"
        yield f"{predict_proba}results = {results}\n    return [{spans}]"

    def _given(self, given: Given) -> str:
        """Return the function that turns the argument `offset` or `exposure` into a list of numbers."""
        program, role = self._program, given.role
        trained = getattr(program.model.targets[0], role)
        formats = {trained.name: options} if (options := reading_options(trained)) else {}
        scores = len(program.members[0].start) if role == "offset" else 1
        counts = sorted({scores} if program.has_offset_by_class else {1, scores})
        default = repr(given.column.name) if role == "offset" else "1"
        rules = ", ".join(map(repr, (role, counts, given.least, LARGEST_TARGET, formats)))
        return (
            f"def _{role}(row, given):\n    given = {default} if given is None else given\n"
            f"    return _given(row, given, {rules})"
        )

    def _intervals(self, carried: list[str]) -> list[str]:
        """Return the end of the module, given the helpers that it has already."""
        program, expressions, earlier = self._program, self._expressions, len(self._constants.lines)
        bounds = list(program.bounds(expressions, "results"))
        answer = f"[{', '.join(bounds)}]" if bounds[1:] else bounds[0]
        needs_exposure = any(intervals.by_exposure is not None for intervals, _ in program.intervals)
        exposure = "    exposure = _exposure(row, exposure)\n" if needs_exposure else ""
        public = (
            f"def predict_interval(row, coverage={program.coverage!r}{self._keywords}):\n"
            '    """Return the lower and upper end. The row must have every name in INTERVAL_COLUMNS."""\n'
            f"    results = {self._results}\n"
            f"{exposure}    return {answer}"
        )
        own = [public, *(text for spread in expressions.spreads for text in spread.definitions)]
        trees = [text for spread in expressions.spreads for text in spread.trees()]
        columns = list(dict.fromkeys(name for one in (program, *program.spreads) for name in one.columns))
        constants = [
            "# Prediction intervals\n",
            f"INTERVAL_COLUMNS = {columns!r}",
            *self._constants.lines[earlier:],
        ]
        more = [text for text in helpers("\n".join(own)) if text not in carried]
        return ["\n".join(constants), *own, *trees, *more]
