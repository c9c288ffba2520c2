"""The keys under which a model file's header holds columns, targets, text formats and decisions.

They are spelled out here, so that renaming a field never changes the format.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.data.derivation import Derivation
from splitwood.data.schema import Column, TextFormat
from splitwood.data.targets import Target
from splitwood.model.decision import Decision

_CLASS_TYPES = {"str", "object", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}


def columns_to_header(columns: Sequence[Column]) -> list[dict[str, Any] | str]:
    """Describe each column, or only name it if it is otherwise the same as the one before."""
    return [
        _column_to_header(columns[0]),
        *(
            one.name if one.traits == last.traits else _column_to_header(one)
            for last, one in pairwise(columns)
        ),
    ]


def columns_from_header(header: list[Any]) -> tuple[Column, ...]:
    columns: list[Column] = []
    for one in header:
        columns.append(
            Column(one, *columns[-1].traits) if columns and type(one) is str else _column_from_header(one)
        )
    return tuple(columns)


def _column_to_header(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "levels": column.categories,
        "level_type": column.category_type,
        "writing": text_format_to_header(column.text_format),
        "stand_in": column.unseen_category,
        "derivation": column.derivation and _derivation_to_header(column.derivation),
        "precision": column.precision,
        "doubt": column.doubt,
    }


def _column_from_header(header: dict[str, Any]) -> Column:
    return Column(
        name=header["name"],
        kind=header["kind"],
        categories=tuple(header["levels"]),
        category_type=header["level_type"],
        text_format=text_format_from_header(header["writing"]),
        unseen_category=header["stand_in"],
        derivation=None if header["derivation"] is None else _derivation_from_header(header["derivation"]),
        precision=header["precision"],
        doubt=header["doubt"],
    )


def _derivation_to_header(derivation: Derivation) -> dict[str, Any]:
    return {
        "operation": derivation.operation,
        "sources": derivation.sources,
        "keys": derivation.keys,
        "values": derivation.values,
        "default": derivation.default,
    }


def _derivation_from_header(header: dict[str, Any]) -> Derivation:
    return Derivation(
        operation=header["operation"],
        sources=tuple(header["sources"]),
        keys=tuple(map(tuple, header["keys"])),
        values=tuple(header["values"]),
        default=header["default"],
    )


def target_to_header(target: Target) -> dict[str, Any]:
    header: dict[str, Any] = {"name": target.name, "writing": text_format_to_header(target.text_format)}
    if (classes := target.classes) is not None:
        held = "str" if classes.dtype.kind == "U" else classes.dtype.name
        header |= {"classes": classes.tolist(), "class_type": held}
    if target.quantiles:
        header["quantiles"] = target.quantiles
    for key, column in {"exposure": target.exposure, "offset": target.offset}.items():
        if column:
            header[key] = {"name": column.name, "writing": text_format_to_header(column.text_format)}
    return header


def target_from_header(header: dict[str, Any]) -> Target:
    exposure, offset = (
        Column(header[key]["name"], text_format=text_format_from_header(header[key]["writing"]))
        if key in header
        else None
        for key in ("exposure", "offset")
    )
    return Target(
        header["name"],
        _classes_from_header(header) if "classes" in header else None,
        text_format_from_header(header["writing"]),
        exposure=exposure,
        offset=offset,
        quantiles=tuple(header["quantiles"]) if "quantiles" in header else (),
    )


def _classes_from_header(header: dict[str, Any]) -> Array:
    labels, held = header["classes"], header["class_type"]
    expected = str if held in ("str", "object") else (int, float)
    if held not in _CLASS_TYPES or not all(isinstance(label, expected) for label in labels):
        raise ValueError("a class's type is wrong")
    return np.array(labels, dtype=held)


def text_format_to_header(text_format: TextFormat) -> dict[str, Any]:
    return {
        "notation": text_format.notation,
        "unit": text_format.unit,
        "gaps": text_format.missing,
        "aliases": text_format.aliases,
        "keep_case": text_format.keep_case,
        "first_year": text_format.first_year,
        "clock": text_format.clock,
        "separator": text_format.separator,
        "unquoted_gaps": text_format.unquoted_missing,
    }


def text_format_from_header(header: dict[str, Any]) -> TextFormat:
    return TextFormat(
        notation=header["notation"],
        unit=header["unit"],
        missing=tuple(header["gaps"]),
        aliases=tuple((text, category) for text, category in header["aliases"]),
        keep_case=header["keep_case"],
        first_year=header["first_year"],
        clock=header["clock"],
        separator=header["separator"],
        unquoted_missing=tuple(header["unquoted_gaps"]),
    )


def decision_to_header(decision: Decision) -> dict[str, Any]:
    costs = None if decision.costs is None else decision.costs.tolist()
    return {"positive": decision.positive, "threshold": decision.threshold, "costs": costs}


def decision_from_header(header: dict[str, Any]) -> Decision:
    costs = None if header["costs"] is None else np.array(header["costs"], dtype=float)
    return Decision(positive=header["positive"], threshold=header["threshold"], costs=costs)
