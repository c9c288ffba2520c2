"""Recognises columns that look like ids, by their heading or their many values, but describe things."""

import math
import re
from collections.abc import Sequence

from splitwood.io.names import words_in
from splitwood.report.identifiers import categories_identify

_KINDS = {"category", "disposition", "kind", "method", "reason", "source", "status", "type"}
_MOST_KINDS = 50
_MEASUREMENT = re.compile(
    r"\d[\d.,]* ?(nm|kgm|rpm|cc|b?hp|kwh?|kmpl|mpg|mph|[kmc]m|[km]g|lbs?|oz|ml|[gmt]b|[gm]hz|sq ?ft)\b", re.I
)


def describes_things(name: str, categories: Sequence[str]) -> bool:
    """Return whether they are a few codes, as of "admission_type_id", or measurements such as "190 Nm"."""
    words = words_in(name)
    if len(words) > 2 and words[-2] in _KINDS and words[-1] == "id":
        return len(categories) <= _MOST_KINDS and not categories_identify("type", categories, math.inf)
    measured = sum(bool(_MEASUREMENT.search(category)) for category in categories)
    return measured > 0.8 * len(categories) and not categories_identify(name, categories, math.inf)
