"""Puts the report together."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from splitwood.model.fitted import TITLES, Model, model_of, tree_of
from splitwood.report import sections
from splitwood.report.nodes import describe_tree
from splitwood.scoring.truth import Truth, read_truth
from splitwood.wording import counted, printable


def export_html(
    model: Any, X: Any = None, y: Any = None, sample_weight: Any = None, *, tree: int | None = None
) -> str:
    """The report, as one page that loads nothing and holds none of the table's rows.

    With X it has partial dependence, and with y too, scores. Of an ensemble it draws tree 0, or `tree`.
    """
    if X is None and y is not None:
        raise ValueError("y needs the rows that it belongs to. Pass X too.")
    truth = None if y is None else read_truth(model, X, y, sample_weight)[2]
    return make_page(model_of(model), X, truth, tree)


def make_page(model: Model, X: Any, truth: Truth | None, tree: int | None) -> str:
    number = (tree or 0) if model.is_ensemble else tree
    shown = tree_of(model, number)
    is_whole = not model.is_ensemble
    data = describe_tree(shown, X if is_whole else None, truth if is_whole else None)
    names = ", ".join(printable(target.name) for target in model.targets if target.name)
    size = counted(len(model.trees), "tree") if model.is_ensemble else counted(model.get_n_leaves(), "leaf")
    script, style = _asset("report.js"), _asset("report.css")
    return Template(_asset("report.html")).substitute(
        title=escape(f"What predicts {names}" if names else "A Splitwood model"),
        summary=escape(
            f"{TITLES[model.method]} with {size}, from {counted(model.n_features_in_, 'column')}."
        ),
        tree_title="The tree" if is_whole else f"Tree {number} of {len(model.trees):,}",
        tree_note="" if is_whole else "This is one tree's part. The model combines them all.",
        sections="\n".join(sections.all_sections(model, X, truth)),
        # With no "<", the data can't end its element or open a comment.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
