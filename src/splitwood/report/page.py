"""Puts the report together."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from splitwood.arrays import is_whole
from splitwood.evaluation.truth import TrueLabels, read_truth
from splitwood.methods import METHODS
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of, tree_of
from splitwood.report import sections
from splitwood.report.nodes import LabelledRows, describe_tree
from splitwood.report.privacy import MIN_ROWS, assess, rows_per_case, with_public_classes
from splitwood.wording import counted, printable


def export_html(
    model: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    tree: int | None = None,
    min_rows: int = MIN_ROWS,
) -> str:
    """Return the report, as one HTML page that loads nothing and shows no name or id.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to describe.
    X : table of shape (n_rows, n_features), default=None
        Rows for partial dependence, and for counting each category.
    y : array-like of shape (n_rows,), default=None
        Their true values, for scores.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights.
    tree : int, default=None
        Which tree of an ensemble to draw. None is the first.
    min_rows : int, default=5
        The fewest rows that a figure may rest on. With 1, a small teaching table's tree is shown whole.

    Returns
    -------
    str
        An HTML document.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"age": range(20, 60)}, ["no"] * 20 + ["yes"] * 20
    >>> page = sw.export_html(sw.DecisionTreeClassifier().fit(X, y), X, y)
    >>> page.splitlines()[0]
    '<!doctype html>'
    """
    if not is_whole(min_rows) or min_rows < 1:
        raise ValueError(f"min_rows must be a whole number from 1 up, not {min_rows!r}.")
    if X is None and y is not None:
        raise ValueError("y needs the rows that it belongs to. Pass X too.")
    truth = None if y is None else read_truth(model, X, y, sample_weight)[2]
    return make_page(model_of(model), X, truth, tree, int(min_rows))


def make_page(model: Model, X: Any, truth: TrueLabels | None, tree: int | None, min_rows: int) -> str:
    number = (tree or 0) if model.is_ensemble else tree
    min_rows = round(min_rows * rows_per_case(model)) if min_rows > 1 else 1
    privacy = assess(model, X, truth, min_rows)
    has_few_rows = privacy.cases is not None and privacy.cases.sum() < min_rows
    if has_few_rows:
        X, truth, privacy = None, None, assess(model, None, None, min_rows)
    public, public_truth = with_public_classes(model, truth, privacy)
    is_single = not model.is_ensemble
    table = LabelledRows(model, X, truth) if is_single and truth is not None else None
    data = describe_tree(tree_of(public, number), table, privacy)
    names = ", ".join(printable(target.name) for target in model.targets if target.name)
    size = counted(len(model.trees), "tree") if model.is_ensemble else counted(model.get_n_leaves(), "leaf")
    script, style = _asset("report.js"), _asset("report.css")
    return Template(_asset("report.html")).substitute(
        title=escape(f"What predicts {names}" if names else "A Splitwood model"),
        summary=escape(
            f"{METHODS[model.method].title} with {size}, from {counted(model.n_features_in_, 'column')}."
        ),
        tree_title="The tree" if is_single else f"Tree {number} of {len(model.trees):,}",
        tree_note="" if is_single else "This is one tree's part. The model combines them all.",
        sections="\n".join(sections.all_sections(public, X, public_truth, privacy, has_few_rows)),
        limit=f", and none rests on fewer than {min_rows:,} rows" * (min_rows > 1),
        # With no "<", the data can't end its element or open a comment.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
