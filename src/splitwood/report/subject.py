"""What a report is about: a model and perhaps a table, with the names and the tree that it may show."""

from dataclasses import replace
from typing import Any, NamedTuple

from splitwood.arrays import Floats, is_whole
from splitwood.evaluation.truth import TrueLabels, read_truth
from splitwood.explain.naming import Names, with_names
from splitwood.explain.outputs import has_exposure, weight_noun
from splitwood.explain.rates import class_text, is_weighted
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import Model
from splitwood.model.selecting import tree_of
from splitwood.model.tree_predictor import Rows
from splitwood.notices import InputError, Option
from splitwood.report.privacy import Privacy, assess, for_showing, rows_per_case, with_public_classes
from splitwood.report.suppression import Folded, fold
from splitwood.wording import printable

MOST_LEAVES = 20_000


class Subject(NamedTuple):
    model: Model  # with its real names
    X: Any
    rows: Rows | None  # the same, encoded
    offset: Floats | None  # theirs, if the model takes one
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
    model: Any, X: Any, y: Any, sample_weight: Any, exposure: Any, offset: Any = None
) -> tuple[Floats | None, TrueLabels | None]:
    for name, given in {"y": y, "exposure": exposure, "offset": offset}.items():
        if X is None and given is not None:
            raise ValueError(f"{name} needs the rows that it belongs to. Pass X too.")
    if y is None:
        if exposure is not None:
            raise ValueError("exposure needs the totals that it belongs to. Pass y too.")
        return None, None
    return read_truth(model, X, y, sample_weight, exposure=exposure, offset=offset)[1:]


def make_subject(
    model: Model,
    X: Any,
    truth: TrueLabels | None,
    min_rows: int,
    feature_names: Names,
    class_names: Names,
    values: Floats | None = None,
    offset: Any = None,
) -> Subject:
    """Gather what the report needs. A caller that has the predictions passes them as `values`.

    `offset` is as `predict` takes it. True values have their own.
    """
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
    if rows is None or truth is None:
        values = None
        offset = None if rows is None else offset_for(model.targets[0], X, offset, rows.size)
    else:
        offset = truth.offset
        values = model.values_for(rows, offset)[:, 0] if values is None else values
    names = list(named.schema.names)
    return Subject(model, X, rows, offset, truth, values, privacy, public, public_truth, names, has_few_rows)


def show_tree(subject: Subject, number: int | None) -> ShownTree:
    model = tree_of(subject.public, number)
    privacy = subject.privacy
    if not model.counts_rows and privacy.min_rows > 1:
        fault = "XGBoost keeps no counts of rows, so a report can't withhold its small leaves. Give "
        raise InputError("bad_option", fault, Option("min_rows", 1), " to show the tree all the same.")
    folded = fold(model, privacy.min_rows, privacy.id_features)
    if (leaves := folded.routes.n_leaves) > MOST_LEAVES:
        raise ValueError(
            f"A report holds up to {MOST_LEAVES:,} leaves, and this tree has {leaves:,}. Prune it."
        )
    routes = with_names(for_showing(model, folded, privacy), subject.names)
    # The thresholds on ids are now ranks.
    figures = replace(folded.figures, threshold=routes.tree.threshold, keys=routes.tree.keys)
    return ShownTree(folded, routes, replace(routes, structure=figures))


def share_unit(model: Model) -> str:
    """Return what a single tree's shares are shares of."""
    return weight_noun(model) if is_weighted(model) or has_exposure(model) else "rows"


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
