"""`splitwood import`."""

import csv
from collections.abc import Sequence
from typing import Any

from splitwood.cli.terminal import tell
from splitwood.interop.importing import import_model
from splitwood.io.output_paths import check_output
from splitwood.model.file import save
from splitwood.wording import counted, listed, quoted


def run(
    path: str,
    output: str,
    target: str | None,
    classes: str | None,
    names: str | None,
    categories: Sequence[str],
    offset: str | None,
) -> None:
    check_output(output, path)
    if unpaired := [text for text in categories if "=" not in text]:
        raise ValueError(f"--categories takes COLUMN=A,B,C, not {quoted(unpaired[0])}.")
    pairs = (text.split("=", 1) for text in categories)
    model = import_model(
        path,
        target=target,
        classes=None if classes is None else _labels(classes),
        names=None if names is None else _items(names),
        categories={column.strip(): _categories(labels) for column, labels in pairs},
        offset=offset,
    )
    save(model, output)
    columns = counted(model.n_features_in_, "column")
    print(f"{model.title}: {counted(model.tree_count, 'tree')} on {columns}, for {model.task}.")
    if not model.schema.named:
        print("It takes a table's columns in order, unless --names gives their names.")
    if model.is_classifier:
        labels = listed([*map(quoted, model.classes_.tolist())])
        print(f"Its classes are {labels}{', unless --classes gives their labels' * (classes is None)}.")
    tell(f"Saved the model to {output}.")


def _items(text: str) -> list[str]:
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def _labels(text: str) -> list[Any]:
    """Return the items as whole numbers if they all are, since a table would hold them so."""
    items = _items(text)
    return [*map(int, items)] if all(_is_plain_integer(item) for item in items) else items


def _categories(text: str) -> Any:
    """Return a list, or if an empty item marks the code of a missing value, a dict by code."""
    return dict(enumerate(labels)) if "" in (labels := _labels(text)) else labels


def _is_plain_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and str(int(text)) == text
