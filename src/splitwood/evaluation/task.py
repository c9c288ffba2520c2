"""Infers the task from the target's cells, and gives its classes their type."""

from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.data.categories import category_text
from splitwood.data.cells import read_categories, read_numbers
from splitwood.data.schema import Column, TextFormat
from splitwood.data.targets import MOST_CLASSES, refuse_infinity
from splitwood.io.categories import relabel
from splitwood.io.inference import Typed
from splitwood.io.names import is_named_like_id
from splitwood.io.screening import SetAside, reason_to_set_aside
from splitwood.notices import InputError, Notice, Notify, Option
from splitwood.wording import counted, printable, quoted

# Whole numbers with no more values than this are taken for classes.
_MOST_NUMBERED_CLASSES = 10


def decide_task(
    target: Typed, asked: str | None, notify: Notify, exposure: str | None = None, has_offset: bool = False
) -> tuple[str, Notice]:
    """Return the task and the reason for it. It is notified if the target allows the other task too."""
    name, kind, rows = quoted(target.column.name), target.column.kind, len(target.cells)
    if kind == "date":
        raise ValueError(f"The target {name} holds dates. Predict a number of days instead.")
    if exposure is not None:
        if kind != "number":
            fault = f" is for a count or an amount, but {name} holds {quoted(target.cells[0].as_py())}."
            raise InputError("bad_target", Option("exposure"), fault)
        refuse_infinity(read_numbers(target.cells, target.column), f"The target {name}")
        return "regression", Notice("task", f"as a rate for each unit of {printable(exposure)}")
    distinct = len(target.cells.unique())
    if kind != "number":
        if asked == "regression":
            raise ValueError(f"Regression needs numbers, but {name} holds {quoted(target.cells[0].as_py())}.")
        task, reason = "classification", "it isn't numeric"
    else:
        refuse_infinity(values := read_numbers(target.cells, target.column), f"The target {name}")
        is_whole = bool((values == np.round(values)).all())
        # One column can't be the offset of several classes, so with one those are counts.
        is_few = distinct <= (min(_MOST_NUMBERED_CLASSES, rows / 2) if is_whole and not has_offset else 0)
        is_few |= distinct <= 2
        task = asked or ("classification" if is_few else "regression")
        reason = f"it has {'only ' * is_few}{counted(distinct, 'different number')}"
        reason += " and an offset" * (has_offset and not is_few)
    if task == "classification" and (distinct > MOST_CLASSES or distinct > max(20, rows / 2)):
        raise ValueError(
            f"The target {name} has {distinct:,} different values in {rows:,} rows, too many to be classes "
            f"(at most {MOST_CLASSES:,}, and half the rows). Is it an id?"
        )
    if (
        not asked
        and is_named_like_id(target.column.name)
        and reason_to_set_aside(target) in (SetAside.ID, SetAside.ROW_COUNTER)
    ):
        fault = f"The target {name} looks like an id. To predict it anyway, pass "
        raise InputError("bad_target", fault, Option("task", "regression"), ".")
    if not asked and kind == "number":
        other = Option("task", "regression" if task == "classification" else "classification")
        notify(Notice("task", f"The task for {name} is {task}, since {reason}. ", other, " overrides this."))
    return task, Notice("task", "as asked" if asked else (f"since {reason}; ", Option("task"), " overrides"))


def holds_fractions(target: Typed) -> bool:
    """Return whether the target is of numbers, and some aren't whole."""
    return target.column.kind == "number" and bool((read_numbers(target.cells, target.column) % 1).any())


def labels_in(cells: Any) -> Array:
    """Return a target's classes as booleans, integers or text, whichever fits them all."""
    places, values = read_categories(cells)
    if all(isinstance(value, bool) for value in values):
        return np.array(values)[places]
    texts = [str(category_text(value)) for value in values]
    if not any(isinstance(value, str) for value in values) and all(
        t.lstrip("-").isdigit() and len(t) < 19 for t in texts
    ):
        return np.array([int(text) for text in texts])[places]
    return np.array(texts, dtype=object)[places]


def with_classes_as_text(target: Typed, text: Any) -> Typed:
    """Return a target of numbers that were parsed from `text`, with each as its commonest spelling there.

    The number's other spellings become aliases.
    """
    places, numbers = read_categories(target.cells)
    spelled, spellings = read_categories(text)
    number_of = np.empty(len(spellings), dtype=np.intp)
    number_of[spelled] = places
    labels, aliases = dict[int, str](), dict[str, str]()
    for place in np.argsort(-np.bincount(spelled), kind="stable").tolist():
        label = labels.setdefault(number_of[place], spellings[place].strip())
        aliases |= dict.fromkeys([spellings[place], str(category_text(numbers[number_of[place]]))], label)
    others = tuple(sorted(pair for pair in aliases.items() if pair[0] not in labels.values()))
    text_format = TextFormat(missing=target.column.text_format.missing, aliases=others)
    cells = relabel(places, [labels[place] for place in range(len(numbers))])
    return Typed(cells, Column(target.column.name, "category", text_format=text_format))
