"""What `fit` and `compare` return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar

from splitwood.caching import cached_property
from splitwood.evaluation.importances import importances
from splitwood.evaluation.number_scores import main_loss
from splitwood.evaluation.scores import Scores
from splitwood.evaluation.training_table import TableSummary
from splitwood.explain.layout import left, right, side_by_side
from splitwood.explain.text import export_text
from splitwood.methods import METHODS
from splitwood.model.fitted import Model
from splitwood.notices import Notice
from splitwood.records import Records
from splitwood.wording import counted, printable

LEAVES_SHOWN = 20
SCORE_TITLES = {
    "brier": "Brier score",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "avg. precision",
    "ks": "KS",
    "log_loss": "log loss",
    "cost": "cost",
    "rmse": "RMSE",
    "mae": "MAE",
    "deviance": "deviance",
    "explained": "explained",
    "gini": "Gini",
    "balance": "actual / expected",
    "pinball": "pinball loss",
    "coverage_error": "coverage off by",
}


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """A model that `fit` trained, with its held-out scores. A notebook shows them, and a single tree.

    Attributes
    ----------
    model : Model
        Fitted on all the rows.
    scores : dict or None
        As `evaluate` gives them, on held-out rows; `scores["method"]` says which. None if there were too few.
    forward_scores : dict or None
        If the model relies on a date, the scores on later rows than those trained on.
    notes : list of Notice
        The decisions that you should know of, such as the columns that were set aside.
    columns : Records of dict
        Each column's `name` and `kind`, with its counts of missing values (`gaps`) and categories (`levels`)
        or the `reason` that it is unused.
    data : TableSummary
        The table's `task`, `target` and `rows`, and its `group` and `time` columns.
    trained_rows : int
        How many of its rows the model was grown on. Rows of no weight, or held out for pruning, don't count.
    """

    model: Model
    scores: Scores | None
    forward_scores: Scores | None
    notes: list[Notice]
    columns: Records[dict[str, Any]]
    data: TableSummary
    trained_rows: int

    _model_attribute: ClassVar[str] = "model"

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints as JSON."""
        model, table = self.model, self.data
        shuffled = None if model.permutation_importances is None else importances(model, shuffled=True)
        return {
            "model": model.method,
            "task": table.task,
            "target": table.target,
            "rows": table.rows,
            "group": table.group,
            "time": table.time,
            "columns": list(self.columns),
            "leaves": model.get_n_leaves(),
            "depth": model.get_depth(),
            "trees": len(model.trees),
            "tree": None if model.is_ensemble else export_text(model, max_leaves=LEAVES_SHOWN),
            "importances": importances(model),
            "oob_importances": shuffled if model.family == "bagged" else None,
            "permutation_importances": shuffled,
            "scores": self.scores,
            "forward_scores": self.forward_scores,
        }

    def _summary(self) -> list[str]:
        model = self.model
        size = (
            counted(len(model.trees), "tree") if model.is_ensemble else counted(model.get_n_leaves(), "leaf")
        )
        lines = [f"{METHODS[model.method].title} with {size}, for {_task_text(self.data)}"]
        lines += ["No scores: there are too few rows to hold any out."] * (self.scores is None)
        return lines + [_scores_text(scores) for scores in (self.scores, self.forward_scores) if scores]

    def __repr__(self) -> str:
        return _plain_view(self._summary(), self.notes)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        picture = self.model._repr_mimebundle_().get("text/html", "")
        return {"text/plain": repr(self), "text/html": _html_view(self._summary(), picture, self.notes)}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The scores that `compare` found for each method. A notebook shows them as a table.

    Attributes
    ----------
    table : Records of dict
        A row for each method and baseline, best first. `model` is its name, and `kind` is "tree", "ensemble"
        or "baseline". Each score is the mean over the folds, and has its standard deviation beside it, as
        `rmse` has `rmse_std`. `trees`, `leaves` and `seconds` are means too. A method that couldn't be fitted
        has only a `failure`, which is in the notes too.
    best : Model
        The best method other than a baseline, fitted on all the rows when first used.
    winner : str
        That method's name in the table.
    best_readable_tree, best_ensemble : str or None
        The names of the best single tree of at most 50 leaves, and of the best ensemble.
    scores : dict
        The winner's scores on all the held-out rows, as `evaluate` gives them.
    forward_scores : dict or None
        If the winner relies on a date, its scores on later rows than those trained on.
    score_names : list of str
        The table's scores. The methods are ranked by the first, where lower is better.
    scored_by : str
        Which rows were held out.
    folds : int
        How many times each method was fitted.
    data : TableSummary
        The table's `task`, `target` and `rows`, and its `group` and `time` columns.
    notes : list of Notice
        The decisions that you should know of, such as the columns that were set aside.
    """

    table: Records[dict[str, Any]]
    winner: str
    best_readable_tree: str | None
    best_ensemble: str | None
    scores: Scores
    forward_scores: Scores | None
    score_names: list[str]
    scored_by: str
    folds: int
    data: TableSummary
    notes: list[Notice]
    _fit_winner: Callable[[], Model]

    _model_attribute: ClassVar[str] = "best"

    @cached_property
    def best(self) -> Model:
        return self._fit_winner()

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints as JSON."""
        return {
            "task": self.data.task,
            "target": self.data.target,
            "rows": self.data.rows,
            "scored_by": self.scored_by,
            "ranked_by": self.score_names[0],
            "winner_scores": self.scores,
            "forward_scores": self.forward_scores,
            "winner": self.winner,
            "best_readable_tree": self.best_readable_tree,
            "best_ensemble": self.best_ensemble,
            "methods": [*map(self._as_json, self.table)],
        }

    def _as_json(self, row: dict[str, Any]) -> dict[str, Any]:
        record = {"name": row["model"], "kind": row["kind"]}
        if "failure" in row:
            return record | {"failure": row["failure"]}
        scores = {name: {"mean": row[name], "spread": row[f"{name}_std"]} for name in self.score_names}
        return record | scores | {name: row[name] for name in ("trees", "leaves", "seconds")}

    def _summary(self) -> list[str]:
        return [
            f"Methods for {_task_text(self.data)}, scored by {self.scored_by}",
            f"The best model by {SCORE_TITLES[self.score_names[0]]} is {self.winner}.",
            *([_scores_text(self.forward_scores)] if self.forward_scores else []),
        ]

    def __repr__(self) -> str:
        columns = [
            right([name, *(_score_text(row, name) for row in self.table)]) for name in self.score_names
        ]
        table = side_by_side(left(["model", *(row["model"] for row in self.table)]), *columns)
        return _plain_view([*self._summary(), *table], self.notes)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        html = _html_view(self._summary(), self.table._repr_html_(), self.notes)
        return {"text/plain": repr(self), "text/html": html}


def _score_text(row: dict[str, Any], name: str) -> str:
    return "failed" if "failure" in row else "n/a" if row[name] is None else f"{row[name]:.4g}"


def _task_text(table: TableSummary) -> str:
    return f"{table.task} of {table.target} on {table.size}"


def _scores_text(scores: Scores) -> str:
    baseline = scores["baseline"]
    if "accuracy" in scores:
        text = f"Accuracy {scores['accuracy']:.1%} against the baseline's {baseline['accuracy']:.1%}"
        area = scores.get("event", {}).get("roc_auc")
        text += "" if area is None else f", ROC AUC {area:.3f}"
    else:
        loss, deviance = main_loss(scores), scores.get("deviance", {})
        text = f"{loss.name} {loss.model:,.5g} against the baseline's {loss.baseline:,.5g}"
        if loss.glm is not None:
            text += f" and {'a GLM' if deviance else 'a linear model'}'s {loss.glm:,.5g}"
        text += "" if deviance.get("gini") is None else f", Gini {deviance['gini']:.3f}"
    return f"{text} ({scores['method']})" + ". These are the training rows." * bool(scores["training_rows"])


def _plain_view(lines: Sequence[str], notes: Sequence[Notice]) -> str:
    return "\n".join(map(printable, [*lines, *(f"Note: {note}" for note in notes)]))


def _html_view(lines: Sequence[str], body: str, notes: Sequence[Notice]) -> str:
    """Return the lines and notes, escaped, around `body`, which is HTML already."""
    heading = "<br>".join(escape(printable(line)) for line in lines)
    items = "".join(f"<li>{escape(printable(str(note)))}</li>" for note in notes)
    # The classes stop a notebook from typesetting users' dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{body}<ul>{items}</ul></div>'
