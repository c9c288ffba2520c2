"""Spells the segments' rules, with every category that may be named."""

from collections.abc import Callable

from splitwood.explain.conditions import UNNAMED, Condition, category_name, region_condition
from splitwood.explain.rules import conditions_text, paths
from splitwood.model.fitted import Model

# A split with surrogates has no one condition, so it comes as text.
Rule = tuple[Condition | str, ...]


def segment_rules(model: Model) -> dict[int, Rule]:
    """Return the rule of each node at which a row can end."""
    columns = model.schema.columns
    rows = model.category_rows
    return {
        node: tuple(
            step
            if isinstance(step, str)
            else region_condition(step, columns[feature], rows=rows.get(feature))
            for feature, step in path.items()
        )
        for node, path, ends in paths(model)
        if ends
    }


def rule_text(rule: Rule, enclose: Callable[[str], str] = "{{{}}}".format) -> str:
    """Spell a rule. `enclose` returns what stands for a list of categories."""

    def spell(step: Condition | str) -> str:
        if isinstance(step, str):
            return step
        if len(step.categories) < 2:
            return step.text()
        test = f"{step.name} {'not ' * step.excludes}in {enclose(_category_list(step.categories))}"
        return " or ".join([test, *step.extras])

    return conditions_text(tuple(map(spell, rule))) if rule else "All rows"


def _category_list(categories: tuple[str, ...]) -> str:
    named = ", ".join(category_name(category) for category in categories if category != UNNAMED)
    unnamed = categories.count(UNNAMED)
    return " and ".join(filter(None, [named, f"{unnamed:,} unnamed" * bool(unnamed)]))
