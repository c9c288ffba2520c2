"""`splitwood show`."""

from typing import Any

from splitwood.evaluation.importances import importances
from splitwood.explain.layout import left, percent_text, right, side_by_side
from splitwood.explain.naming import title_lines, with_names
from splitwood.explain.outputs import outputs_sentence
from splitwood.explain.rules import export_rules
from splitwood.explain.term_text import term_lines
from splitwood.explain.text import export_text
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.model.selecting import tree_of
from splitwood.model.stack import Stack
from splitwood.wording import counted, printable

_MOST_IMPORTANCES, _MOST_DERIVED = 20, 6
_BAR_WIDTH = 30


def run(
    path: str,
    max_leaves: int | None,
    node_numbers: bool,
    tree: int | None,
    as_rules: bool,
    naming: dict[str, Any],
) -> None:
    model = with_names(load(path), naming["feature_names"], naming["class_names"])
    title = naming["title"]
    if tree is not None or node_numbers or as_rules:
        model = tree_of(model, tree, "--tree 0")
    if as_rules:
        print(export_rules(model, title=title), end="")
    else:
        lines = model_lines(model, max_leaves, "--all shows them all", node_numbers)
        print("\n".join([*title_lines(title), *lines]))


def model_lines(
    model: Model, max_leaves: int | None, how_to_see_all: str, node_numbers: bool = False
) -> list[str]:
    if model.term_details:
        return [*term_lines(model, max_leaves is None), *_output_lines(model)]
    leaves = model.get_n_leaves()
    if model.is_ensemble:
        count = len(model.trees)
        title = (
            f"{model.title}: {counted(count, 'tree')} of "
            f"{counted(round(leaves / count), 'leaf')} on average, "
            f"depth up to {model.get_depth()}. `splitwood show MODEL --tree N` prints one."
        )
        return [
            title,
            *_output_lines(model),
            *_derived_lines(model, max_leaves is None),
            *_member_lines(model),
            *_importance_lines(model, max_leaves is None),
        ]
    kind = model.title if model.is_edited or model.origin else "Tree"
    title = f"{kind}: {counted(leaves, 'leaf')}, depth {model.get_depth()}"
    if max_leaves is None:
        tree = export_text(model, max_levels=None, node_numbers=node_numbers)
    else:
        tree = export_text(model, max_leaves=max_leaves, node_numbers=node_numbers)
        title += f". The most useful splits are below; {how_to_see_all}." * (leaves > max_leaves)
    return [title, *tree.rstrip("\n").split("\n"), *_importance_lines(model, max_leaves is None)]


def _output_lines(model: Model) -> list[str]:
    return [text] if (text := outputs_sentence(model)) else []


def _derived_lines(model: Model, whole: bool) -> list[str]:
    if not (names := [*map(printable, model.derived_features_)]):
        return []
    shown = names if whole else names[:_MOST_DERIVED]
    more = [f"  and {len(names) - len(shown):,} more"] * (len(names) > len(shown))
    return ["", "Derived columns, which helped on held-out rows", *(f"  {name}" for name in shown), *more]


def _member_lines(model: Model) -> list[str]:
    if not isinstance(stack := model.structure, Stack):
        return []
    return [
        "",
        *side_by_side(
            left(["member", *(member.method for member in stack.members)]),
            right(["weight", *map(percent_text, stack.weights)]),
            right(["trees", *(f"{len(member.trees):,}" for member in stack.members)]),
        ),
    ]


def _importance_lines(model: Model, whole: bool) -> list[str]:
    by_impurity = importances(model)
    is_shuffled = model.permutation_importances is not None
    used = [(name, share) for name, share in importances(model, is_shuffled).items() if by_impurity[name] > 0]
    shown = dict(used if whole else used[:_MOST_IMPORTANCES])
    if not shown:
        return []
    names = [*map(printable, shown)]
    shares = [percent_text(by_impurity[name]) for name in shown]
    bars = ["█" * round(_BAR_WIDTH * share / max(1, *shown.values())) for share in shown.values()]
    more = [f"and {len(used) - len(shown):,} more"] * (len(used) > len(shown))
    if not is_shuffled:
        lines = side_by_side(left(names), right(shares), bars)
        return ["", "Importance: each column's share of the drop in impurity", *lines, *more]
    rises = [f"{round(rise, 3) + 0:.3f}" for rise in shown.values()]
    return [
        "",
        "Importance",
        *side_by_side(
            left(["", *names]), right(["impurity", *shares]), right(["shuffled", *rises]), ["", *bars]
        ),
        *more,
        "impurity: the column's share of the drop in training, which favours columns with many values",
        "shuffled: how much the error on unseen rows rises when it is shuffled, where the baseline's is 1",
    ]
