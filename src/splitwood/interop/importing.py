"""`import_model`: finds out whose model it is given, and applies the user's names to it."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from splitwood.arrays import Array, is_whole
from splitwood.data.categories import category_text
from splitwood.data.origins import SKLEARN, XGBOOST
from splitwood.data.targets import read_targets
from splitwood.interop import from_lightgbm, from_xgboost
from splitwood.interop.assembly import assemble
from splitwood.interop.foreign import ForeignModel, GivenCategories, refusal
from splitwood.model.file import MAGIC
from splitwood.model.fitted import Model
from splitwood.notices import InputError, Option
from splitwood.wording import counted, printable

# In this order, since the other two's estimators derive from scikit-learn's classes.
_LIBRARIES = ("lightgbm", "xgboost", "sklearn")
_PICKLE = (
    "a pickle or an archive, which is never opened, since that could run its code. If you trust it, load it "
    "in Python and pass the model itself to splitwood.import_model"
)
_XGBOOST_BINARY = "in XGBoost's binary format. Load it there, and save it with save_model('model.json')"
_XGBOOST_DUMP = "XGBoost's dump, which lacks the objective and the intercept. Use save_model('model.json')"
# What a file is, by how it starts.
_OTHER_FILES = {
    (MAGIC,): "a Splitwood model already",
    (
        b"\x80",
        b"x\x01",
        b"x^",
        b"x\x9c",
        b"x\xda",
        b"\x1f\x8b",
        b"PK",
        b"BZh",
        b"\xfd7zXZ",
        b"ccopy_reg",
    ): _PICKLE,
    (b"{L", b"{i", b"{U", b"binf"): _XGBOOST_BINARY,
    (b"booster[0]",): _XGBOOST_DUMP,
    (b"CBM1",): "a CatBoost model, which Splitwood can't import",
}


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
        with _faults_of(called):
            foreign = _read_file(content, called, given)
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
    with _faults_of(called if is_path else "The model"):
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


@contextmanager
def _faults_of(called: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # the checks refuse what isn't finite
            yield
    except InputError:
        raise
    except KeyError as error:
        raise ValueError(f"{called} is damaged: it lacks {printable(str(error))}.") from None
    except RecursionError:
        raise ValueError(f"{called} is nested too deeply to read.") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(f"{called} is damaged: {printable(str(error)[:200])}.") from None


def _reader_of(model: Any) -> Any:
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    if "splitwood" in packages:
        raise TypeError("That is a Splitwood model already.")
    for library in _LIBRARIES:
        if library in packages:
            subclasses = type(model).__mro__[: packages.index(library)]
            if own := {"predict", "predict_proba", "decision_function"} & {
                n for one in subclasses for n in vars(one)
            }:
                raise refusal(f"a {type(model).__name__}, which has a {min(own)} of its own")
            return import_module(f"splitwood.interop.from_{library}")
    raise refusal(
        f"a {type(model).__name__}",
        "It takes a model of scikit-learn's, LightGBM's or XGBoost's, or a file's path.",
    )


def _read_file(content: bytes, called: str, categories: GivenCategories) -> ForeignModel:
    what = next((text for starts, text in _OTHER_FILES.items() if content.startswith(starts)), None)
    start = content[:100].removeprefix(b"\xef\xbb\xbf").lstrip()
    if what is None and start.startswith(b"tree") and b"\nversion=" in start:
        return from_lightgbm.read_text(content.decode("utf-8-sig"), categories)
    if what is None and start.startswith((b"{", b"[")):
        saved = json.loads(content)
        if isinstance(saved, list):
            what = _XGBOOST_DUMP if b'"nodeid"' in start else None
        elif "learner" in saved:
            return from_xgboost.read_json(saved, categories)
        elif "tree_info" in saved:
            return from_lightgbm.read_json(saved, categories)
    what = what or "neither LightGBM's text or JSON nor XGBoost's JSON, or its start is damaged"
    raise InputError("cannot_import", f"{called} is {what}.")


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
