"""`import_model`: finds out whose model it is given, and applies the user's names to it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from splitwood.arrays import Array, is_whole
from splitwood.data.categories import category_text
from splitwood.data.origins import SKLEARN, XGBOOST
from splitwood.data.targets import read_targets
from splitwood.interop.assembly import assemble
from splitwood.interop.files import faults_of, read_file
from splitwood.interop.foreign import ForeignModel, refusal
from splitwood.model.fitted import Model
from splitwood.notices import InputError, Option
from splitwood.wording import counted, printable

# In this order, since the other two's estimators derive from scikit-learn's classes.
_LIBRARIES = ("lightgbm", "xgboost", "sklearn")
_PREDICTING = {"predict", "predict_proba", "decision_function"}


def import_model(
    model: Any,
    *,
    target: str | None = None,
    classes: Sequence[Any] | None = None,
    names: Sequence[str] | None = None,
    categories: Mapping[Any, Any] | None = None,
    offset: str | None = None,
) -> Model:
    """Convert a model from scikit-learn, LightGBM or XGBoost, without training it again.

    The result predicts what the original does. It saves, explains and exports like any other model.

    Parameters
    ----------
    model : fitted estimator, Booster, str or path-like
        A tree, forest, bagging, AdaBoost or gradient boosting model of scikit-learn's; a Booster or estimator
        of LightGBM's or XGBoost's; or the text or JSON file that one of those two saved. A pickle is never
        opened.
    target : str, default=None
        The name of the target's column, by which the command finds it in a table.
    classes : list, default=None
        The label of each class, in the model's order. A file knows them only as 0, 1 and so on.
    names : list of str, default=None
        The name of each column, in order, in place of the model's own.
    categories : dict, default=None
        For a column that was given as codes, or a model that didn't keep its categories. By the model's name
        for the column, or its position: a list in the order of the codes, where -1 was a missing value, as in
        pandas; or a dict by code, in which None marks any code that stood for a missing value.
    offset : str, default=None
        For a booster that was trained with `init_score` or `base_margin`: the name of the column that holds
        it. Every prediction then needs that column, or an `offset`.

    Returns
    -------
    Model
        The converted model. Its `origin` names the library.

    Raises
    ------
    ValueError
        If the file is damaged, or the model has something that can't be carried over exactly, such as linear
        leaves or a custom link.

    Examples
    --------
    >>> import splitwood as sw
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(5, bootstrap=False).fit([[20], [30], [60]], [0, 0, 1])
    >>> model = sw.import_model(forest, names=["age"], classes=["no", "yes"])
    >>> model.predict({"age": 55}).tolist()
    ['yes']
    """
    if categories is not None and not isinstance(categories, Mapping):
        raise TypeError("categories must be a dict from a column to the list of its categories.")
    given = {key: _by_code(own) for key, own in (categories or {}).items()}
    if isinstance(model, bytes | bytearray) or (
        isinstance(model, str) and model.startswith(("tree\n", '{"'))
    ):
        raise TypeError("That is a model's text. Pass the model itself, or the path of its file.")
    labels, names = (
        None if own is None else _as_list(own, key) for key, own in (("classes", classes), ("names", names))
    )
    if is_path := isinstance(model, str | os.PathLike):
        called = f"'{printable(os.fspath(model))}'"
        content = Path(model).read_bytes()
        with faults_of(called):
            foreign = read_file(content, called, given)
    else:
        foreign = _reader_of(model).read_object(model, given)
    if target is not None and (not isinstance(target, str) or foreign.n_targets > 1):
        raise InputError("bad_option", Option("target"), " is the name of a model's one target, as text.")
    foreign = _with_classes(_with_offset(_with_names(foreign, names), offset, labels), labels)
    for keyword, name in {"target": target, "offset": offset}.items():
        if name in (foreign.names or ()):
            raise InputError(
                "bad_option", Option(keyword, name), " names a column that the model predicts from."
            )
    with faults_of(called if is_path else "The model"):
        return assemble(foreign, target, offset)


def _as_list(items: Any, keyword: str) -> list[Any]:
    if isinstance(items, str | bytes | set | frozenset | Mapping) or not np.iterable(items):
        raise TypeError(f"{keyword} needs a list in order, not a {type(items).__name__}.")
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _by_code(categories: Any) -> dict[int, Any]:
    if isinstance(categories, Mapping):
        if not all(map(is_whole, categories)):
            raise TypeError("A dict of categories goes from each code, a whole number, to its category.")
        labels = [
            None if category_text(one) is None else one for one in _as_list(categories.values(), "categories")
        ]
        return dict(zip(map(int, categories), labels, strict=True))
    labels = _as_list(categories, "categories")
    if None in map(category_text, labels):
        raise ValueError(
            "A list of categories holds a missing value, which LabelEncoder gives a code and OrdinalEncoder "
            "doesn't. Give a dict by code instead, with the missing value only if it had one."
        )
    return {-1: None} | dict(enumerate(labels))


def _reader_of(model: Any) -> Any:
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    if "splitwood" in packages:
        raise TypeError("That is a Splitwood model already.")
    for library in _LIBRARIES:
        if library in packages:
            subclasses = type(model).__mro__[: packages.index(library)]
            if own := {name for kind in subclasses for name in vars(kind)} & _PREDICTING:
                raise refusal(f"a {type(model).__name__}, which has a {min(own)} of its own")
            return import_module(f"splitwood.interop.from_{library}")
    raise refusal(
        f"a {type(model).__name__}",
        "It takes a model of scikit-learn's, LightGBM's or XGBoost's, or a file's path.",
    )


def _with_names(foreign: ForeignModel, names: list[Any] | None) -> ForeignModel:
    if names is None:
        return foreign
    if not len(names) == len({*map(str, names)}) == foreign.n_features:
        wanted = counted(foreign.n_features, "different name")
        raise InputError("bad_option", Option("names"), f" needs {wanted}, one for each column.")
    return replace(foreign, names=[*map(str, names)])


def _with_offset(foreign: ForeignModel, offset: str | None, labels: list[Any] | None) -> ForeignModel:
    if offset is None:
        return foreign
    if not isinstance(offset, str) or foreign.library == SKLEARN or foreign.start is None:
        raise InputError("bad_option", Option("offset"), " is a column's name, for LightGBM or XGBoost.")
    if labels is not None and (np.diff(_sorted_labels(np.array(labels, dtype=object))[1]) < 0).any():
        raise InputError("bad_option", "With an offset, ", Option("classes"), " must be in sorted order.")
    # XGBoost's base_margin takes the place of its intercept.
    return replace(foreign, start=0 * foreign.start) if foreign.library == XGBOOST else foreign


def _with_classes(foreign: ForeignModel, labels: list[Any] | None) -> ForeignModel:
    """Give the model the user's labels, and put its classes in the sorted order that a Model has."""
    if foreign.classes is None or len(foreign.classes) > 1:
        if labels is not None:
            raise InputError("bad_option", Option("classes"), " is for a classifier with one target.")
        return replace(
            foreign, classes=foreign.classes and [_sorted_labels(own)[0] for own in foreign.classes]
        )
    count = len(foreign.classes[0])
    if labels is not None and not len(labels) == len(set(labels)) == count:
        raise InputError("bad_option", Option("classes"), f" needs {counted(count, 'different label')}.")
    classes, places = _sorted_labels(foreign.classes[0] if labels is None else np.array(labels, dtype=object))
    foreign, order = replace(foreign, classes=[classes]), np.argsort(places)
    if (places == np.arange(count)).all():
        return foreign
    if foreign.link == "logistic":  # the one score is the log odds of the second class
        trees = [tree._replace(values=-tree.values) for tree in foreign.trees]
        return replace(foreign, trees=trees, start=None if foreign.start is None else -foreign.start)
    foreign = replace(foreign, start=None if foreign.start is None else foreign.start[order])
    if foreign.tree_scores is not None:
        return replace(foreign, tree_scores=places[foreign.tree_scores])
    return replace(foreign, trees=[tree._replace(values=tree.values[:, :, order]) for tree in foreign.trees])


def _sorted_labels(labels: Array) -> tuple[Array, Array]:
    """Return the labels as a fit would hold them, and the place of each among those."""
    (target,), places = read_targets(labels, len(labels), classify=True)
    assert target.classes is not None
    return target.classes, places[:, 0].astype(np.intp)
