"""`scorecard`: a two-class additive model as the table of points that lenders deploy."""

import os
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Integers
from splitwood.evaluation.scores import evaluate
from splitwood.explain.scorecard_table import band_rows, scorecard_notes
from splitwood.explain.term_text import term_lines
from splitwood.io.output_paths import check_output, check_table_output, is_workbook_name
from splitwood.io.sheets import Sheet, SheetColumn, write_sheets
from splitwood.io.write_table import write_file
from splitwood.learn.constraints import Allowed, above_zero, check_parameters, number, whole
from splitwood.model.additive import Points
from splitwood.model.decision import find_class
from splitwood.model.fitted import Model
from splitwood.model.selecting import additive_model_of
from splitwood.records import Records
from splitwood.scorecards.banding import BandLimits, make_scorecard

_LARGEST = 1_000_000
_ALLOWED: Allowed = {
    "max_columns": (whole(1),),
    "max_bands": (whole(2),),
    "min_band_rows": (whole(1),),
    "base_score": (number(-_LARGEST, _LARGEST),),
    "base_odds": (above_zero(_LARGEST),),
    "points_to_double": (above_zero(_LARGEST),),
}


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Model):
    """A model whose terms are a few bands with whole points. It saves, scores and exports as any other.

    Attributes
    ----------
    table : Records
        The points that every row starts with, and then a row for each band: its `column`, the `band` in
        words, its `points` and its training `rows`.
    notes : list of str
        What the points mean, and what the scorecard gave up.
    comparison : dict or None
        If it was given rows: the `roc_auc` and `log_loss` on them of the `scorecard` and of the `model`.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"late": ["no", "yes"] * 50}, ["good", "bad"] * 40 + ["bad", "good"] * 10
    >>> card = sw.scorecard(sw.AdditiveClassifier().fit(X, y), good="good")
    >>> card.predict({"late": "yes"}).tolist()
    ['bad']
    """

    comparison: dict[str, Any] | None = None

    @property
    def table(self) -> Records[dict[str, Any]]:
        return band_rows(self)

    @property
    def notes(self) -> list[str]:
        return [*scorecard_notes(self), *self._comparison_notes]

    @property
    def _comparison_notes(self) -> list[str]:
        if not (found := self.comparison):
            return []
        rows = "its training rows, which flatter both" if found["training_rows"] else "the rows given"
        own, other = found["scorecard"], found["model"]
        return [
            f"On {rows}, its AUC is {own['roc_auc']:.3f} against the additive model's "
            f"{other['roc_auc']:.3f}, and its log loss {own['log_loss']:.3f} against {other['log_loss']:.3f}."
        ]

    def __str__(self) -> str:
        return "\n".join([*term_lines(self, False), *self._comparison_notes])

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": str(self)}

    def points(self, X: Any, *, n_jobs: int | None = None) -> Integers:
        """Return each row's total of points.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows,)
            The totals. More points make the good class likelier.
        """
        assert self.points_scale is not None
        return self.points_scale.of_scores(self.decision_function(X, n_jobs=n_jobs)).astype(np.int64)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the `table`, whole or not at all.

        Parameters
        ----------
        path : str or path
            A CSV or Parquet file, or an Excel workbook if it ends in .xlsx. That has the `notes` too.
        """
        name, rows = os.fsdecode(path), self.table
        if not is_workbook_name(name):
            check_table_output(name)
            return write_file(iter([pa.Table.from_pylist(rows)]), name)
        check_output(name, option="path")
        forms = {"column": None, "band": None, "points": "0", "rows": "#,##0"}
        columns = [SheetColumn(key.title(), [row[key] for row in rows], form) for key, form in forms.items()]
        sheets = [Sheet("Scorecard", columns), Sheet("Notes", [SheetColumn(self.title, self.notes)])]
        return write_sheets(sheets, self.title, path)


def scorecard(
    model: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    max_columns: int = 12,
    max_bands: int = 6,
    min_band_rows: int = 20,
    base_score: float = 600,
    base_odds: float = 50,
    points_to_double: float = 20,
    good: Any = None,
) -> Scorecard:
    """Turn a two-class additive model into a few monotonic bands for each column, with whole points.

    It needs no rows, and leaves out the model's pairs. Given a saved scorecard, it returns that as it is.

    Parameters
    ----------
    model : fitted estimator or Model
        An additive model of two classes.
    X : table of shape (n_rows, n_features), default=None
        Rows on which to measure what the scorecard gives up, best of all ones that the model didn't see.
    y : array-like of shape (n_rows,), default=None
        Their true classes.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights.
    max_columns : int, default=12
        The most columns. Each must add something that the others don't.
    max_bands : int, default=6
        The most bands for a column. The missing values of numbers and dates have one more.
    min_band_rows : int, default=20
        The fewest training rows of any other band.
    base_score : float, default=600
        The total at which the good class has the `base_odds`.
    base_odds : float, default=50
        Those odds, as so many to 1.
    points_to_double : float, default=20
        The points that double the odds.
    good : class label, default=None
        The class that more points make likelier. None goes by the names "good" and "bad", and is
        otherwise the one that isn't the model's positive class.

    Returns
    -------
    Scorecard
        A model with a `table`, `notes`, `points` and `write`. Its probabilities are those of its points.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"late": ["no", "yes"] * 50}, ["good", "bad"] * 40 + ["bad", "good"] * 10
    >>> card = sw.scorecard(sw.AdditiveClassifier().fit(X, y), good="good")
    >>> [row["column"] for row in card.table]
    [None, 'late', 'late']
    >>> bool(card.points({"late": "no"})[0] > card.points({"late": "yes"})[0])
    True
    """
    settings: dict[str, Any] = {
        "max_columns": max_columns,
        "max_bands": max_bands,
        "min_band_rows": min_band_rows,
    }
    settings |= {"base_score": base_score, "base_odds": base_odds, "points_to_double": points_to_double}
    check_parameters(settings, _ALLOWED)
    fitted = additive_model_of(model)
    if not fitted.is_classifier or len(fitted.classes_) != 2:
        has = f"has {len(fitted.classes_):,}" if fitted.is_classifier else "predicts a number"
        raise ValueError(f"A scorecard is for a model of two classes, and this one {has}.")
    if fitted.targets[0].offset:
        raise ValueError("A scorecard's points can't hold an offset. Fit the model without one.")
    if (X is None) != (y is None):
        raise ValueError("To measure a scorecard, pass both X and y.")
    if fitted.points_scale:
        if X is not None or settings | {"good": good} != scorecard.__kwdefaults__:
            raise ValueError("This is a scorecard already. To change it, start from the additive model.")
        return _as_scorecard(fitted)
    place = (
        _usual_good(fitted) if good is None else find_class(fitted.classes_.tolist(), good, "The good class")
    )
    scale = Points(place, float(base_score), float(base_odds), float(points_to_double), 1.0, ())
    card = make_scorecard(fitted, scale, max_columns, BandLimits(max_bands, min_band_rows))
    return _as_scorecard(card, None if X is None else _compare(card, fitted, X, y, sample_weight))


def _usual_good(model: Model) -> int:
    names = [str(label).casefold() for label in model.classes_]
    if "good" in names or "bad" in names:
        return names.index("good") if "good" in names else 1 - names.index("bad")
    return int(model.decision.positive == 0)


def _as_scorecard(model: Model, comparison: dict[str, Any] | None = None) -> Scorecard:
    return Scorecard(**{one.name: getattr(model, one.name) for one in fields(Model)}, comparison=comparison)


def _compare(card: Model, model: Model, X: Any, y: Any, sample_weight: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, own in ("scorecard", card), ("model", model):
        scores = evaluate(own, X, y, sample_weight)
        if (scores.get("event") or {}).get("roc_auc") is None:
            raise ValueError("To measure a scorecard, y must hold both classes.")
        found[name] = {"roc_auc": scores["event"]["roc_auc"], "log_loss": scores["log_loss"]}
    return found | {"training_rows": bool(scores["training_rows"])}
