"""What a report is about: a model and perhaps a table, with the names and the tree that it may show."""

from dataclasses import replace
from typing import Any, NamedTuple

from splitwood.arrays import Floats, is_whole
from splitwood.evaluation.truth import TrueLabels, read_truth
from splitwood.explain.naming import Names, with_names
from splitwood.explain.rates import class_text, is_weighted
from splitwood.model.fitted import Model
from splitwood.model.selecting import tree_of
from splitwood.model.tree_predictor import Rows
from splitwood.report.privacy import Privacy, assess, for_showing, rows_per_case, with_public_classes
from splitwood.report.suppression import Folded, fold
from splitwood.wording import printable

MOST_LEAVES = 20_000


class Subject(NamedTuple):
    model: Model  # with its real names
    X: Any
    rows: Rows | None  # the same, encoded
    truth: TrueLabels | None
    values: Floats | None  # the predictions, if there are true values to compare them with
    privacy: Privacy
    public: Model  # with the classes as they are shown. Its columns keep their names, so it reads the table
    public_truth: TrueLabels | None
    names: list[str]  # each column's, as it is shown
    has_few_rows: bool  # whether a table was given, but is too small to use


class ShownTree(NamedTuple):
    """One tree as the report shows it. The two models are those of `folded`, with the shown names."""

    folded: Folded
    routes: Model
    figures: Model


def values_and_truth(
    model: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Floats | None, TrueLabels | None]:
    if X is None and y is not None:
        raise ValueError("y needs the rows that it belongs to. Pass X too.")
    return (None, None) if y is None else read_truth(model, X, y, sample_weight)[1:]


def make_subject(
    model: Model,
    X: Any,
    truth: TrueLabels | None,
    min_rows: int,
    feature_names: Names,
    class_names: Names,
    values: Floats | None = None,
) -> Subject:
    """Gather what the report needs. A caller that has the predictions passes them as `values`."""
    if not is_whole(min_rows) or min_rows < 1:
        raise ValueError(f"min_rows must be a whole number from 1 up, not {min_rows!r}.")
    named = with_names(model, feature_names, class_names)
    min_rows = round(min_rows * rows_per_case(model)) if min_rows > 1 else 1
    privacy = assess(model, X, truth, min_rows)
    has_few_rows = privacy.cases is not None and bool(privacy.cases.sum() < min_rows)
    if has_few_rows:
        X = None
        truth = None
        privacy = assess(model, None, None, min_rows)
    classes = None if class_names is None else named.classes_.tolist()
    public, public_truth = with_public_classes(model, truth, privacy, classes)
    rows = None if X is None else model.encode(X, None)
    if truth is None:
        values = None
    elif values is None:
        values = model.predictor.find_values(rows)[:, 0]
    names = list(named.schema.names)
    return Subject(model, X, rows, truth, values, privacy, public, public_truth, names, has_few_rows)


def show_tree(subject: Subject, number: int | None) -> ShownTree:
    model = tree_of(subject.public, number)
    privacy = subject.privacy
    folded = fold(model, privacy.min_rows, privacy.id_features)
    if (leaves := folded.routes.n_leaves) > MOST_LEAVES:
        raise ValueError(
            f"A report holds up to {MOST_LEAVES:,} leaves, and this tree has {leaves:,}. Prune it."
        )
    routes = with_names(for_showing(model, folded, privacy), subject.names)
    # The thresholds on ids are now ranks.
    figures = replace(folded.figures, threshold=routes.tree_.threshold, keys=routes.tree_.keys)
    return ShownTree(folded, routes, replace(routes, structure=figures))


def share_unit(model: Model) -> str:
    """Return what a single tree's shares are shares of."""
    return "weight" if is_weighted(model) else "rows"


def target_text(model: Model) -> str:
    return ", ".join(printable(target.name) for target in model.targets if target.name)


def title_text(model: Model, title: str | None) -> str:
    if title is not None:
        return printable(str(title))
    return f"What predicts {target_text(model)}" if target_text(model) else "A Splitwood model"


def event_text(model: Model) -> str:
    """Return the event's name as the pictures have it, in quotes for a sentence."""
    assert model.decision.positive is not None
    return f"“{class_text(model, model.decision.positive)}”"
