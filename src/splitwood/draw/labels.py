"""The label on a branch, which leaves out the column's name since the split above it has that."""

from splitwood.draw.text_metrics import GLUE, short
from splitwood.explain.conditions import UNNAMED, Condition, category_name

MOST_CATEGORIES = 8
_LONGEST_LIST = 64
_LONGEST_UNBROKEN = 16


def branch_label(condition: Condition) -> str:
    ends = [
        f"{sign} {short(end)}".replace(" ", GLUE) if len(end) < 24 else f"{sign}{GLUE}{short(end)}"
        for sign, end in ((">", condition.low), ("≤", condition.high))
        if end is not None
    ]
    if not ends and not condition.categories:
        return condition.without_values()
    if condition.excludes:  # the extras come first, or they would seem to be left out too
        return ", or ".join([*condition.extras, f"all{GLUE}but {_list(condition.categories)}"])
    return f" or{GLUE}".join([" and ".join(ends) or _list(condition.categories), *condition.extras])


def _list(categories: tuple[str, ...]) -> str:
    """Name as many categories as there is room for, and count the rest."""
    names: list[str] = []
    for category in [one for one in categories if one != UNNAMED][:MOST_CATEGORIES] or [UNNAMED]:
        name = short(category_name(category))
        if names and len(", ".join([*names, name])) > _LONGEST_LIST:
            break
        names.append(name.replace(" ", GLUE) if len(name) <= _LONGEST_UNBROKEN else name)
    rest = len(categories) - len(names)
    return ", ".join(names) + f" and{GLUE}{rest:,}{GLUE}more" * (rest > 0)
