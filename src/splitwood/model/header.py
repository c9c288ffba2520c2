"""The keys under which a model file's header holds columns, text formats and decisions.

They are spelled out here, so that renaming a field never changes the format.
"""

from typing import Any

import numpy as np

from splitwood.model.decision import Decision
from splitwood.table.schema import Column, Writing


def column_to_header(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "levels": column.levels,
        "level_type": column.level_type,
        "writing": text_format_to_header(column.writing),
        "stand_in": column.stand_in,
    }


def column_from_header(header: dict[str, Any]) -> Column:
    return Column(
        name=header["name"],
        kind=header["kind"],
        levels=tuple(header["levels"]),
        level_type=header["level_type"],
        writing=text_format_from_header(header["writing"]),
        stand_in=header["stand_in"],
    )


def text_format_to_header(writing: Writing) -> dict[str, Any]:
    return {
        "notation": writing.notation,
        "unit": writing.unit,
        "gaps": writing.gaps,
        "aliases": writing.aliases,
        "keep_case": writing.keep_case,
        "first_year": writing.first_year,
        "clock": writing.clock,
        "separator": writing.separator,
        "unquoted_gaps": writing.unquoted_gaps,
    }


def text_format_from_header(header: dict[str, Any]) -> Writing:
    return Writing(
        notation=header["notation"],
        unit=header["unit"],
        gaps=tuple(header["gaps"]),
        aliases=tuple((text, level) for text, level in header["aliases"]),
        keep_case=header["keep_case"],
        first_year=header["first_year"],
        clock=header["clock"],
        separator=header["separator"],
        unquoted_gaps=tuple(header["unquoted_gaps"]),
    )


def decision_to_header(decision: Decision) -> dict[str, Any]:
    costs = None if decision.costs is None else decision.costs.tolist()
    return {"positive": decision.positive, "threshold": decision.threshold, "costs": costs}


def decision_from_header(header: dict[str, Any]) -> Decision:
    costs = None if header["costs"] is None else np.array(header["costs"], dtype=float)
    return Decision(positive=header["positive"], threshold=header["threshold"], costs=costs)
