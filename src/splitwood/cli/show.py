"""`splitwood show`."""

import numpy as np

from splitwood.explain.layout import left, percent_text, right, side_by_side
from splitwood.explain.text import export_text
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.wording import counted, printable

_MOST_IMPORTANCES, _BAR_WIDTH = 20, 30


def run(path: str, max_leaves: int | None, node_numbers: bool) -> None:
    print("\n".join(model_lines(load(path), max_leaves, "--all shows them all", node_numbers)))


def model_lines(
    model: Model, max_leaves: int | None, how_to_see_all: str, node_numbers: bool = False
) -> list[str]:
    leaves = model.get_n_leaves()
    title = f"Tree: {counted(leaves, 'leaf')}, depth {model.get_depth()}"
    if max_leaves is None:
        tree = export_text(model, max_levels=None, node_numbers=node_numbers)
    else:
        tree = export_text(model, max_leaves=max_leaves, node_numbers=node_numbers)
        title += f". The most useful splits are below; {how_to_see_all}." * (leaves > max_leaves)
    return [title, *tree.rstrip("\n").split("\n"), *_importance_lines(model, max_leaves is None)]


def importances(model: Model) -> dict[str, float]:
    shares, names = model.feature_importances_, model.schema.names
    return {names[feature]: float(shares[feature]) for feature in np.argsort(-shares, kind="stable")}


def _importance_lines(model: Model, whole: bool) -> list[str]:
    used = [(name, share) for name, share in importances(model).items() if share > 0]
    shown = used if whole else used[:_MOST_IMPORTANCES]
    if not shown:
        return []
    lines = side_by_side(
        left([printable(name) for name, _ in shown]),
        right([percent_text(share) for _, share in shown]),
        ["█" * round(_BAR_WIDTH * share) for _, share in shown],
    )
    more = [f"and {len(used) - len(shown):,} more"] * (len(used) > len(shown))
    return ["", "Importance: each column's share of the drop in impurity", *lines, *more]
