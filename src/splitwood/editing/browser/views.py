"""The tree, a node and a trial edit, as the JSON that the page shows."""

from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.draw.labels import MOST_CATEGORIES, branch_label
from splitwood.editing import diagnostics
from splitwood.editing.headlines import headlines
from splitwood.editing.history import History, Step
from splitwood.editing.labelled_rows import Rates
from splitwood.explain.layout import number_texts, percent_text, rate_text
from splitwood.explain.outputs import has_exposure
from splitwood.explain.rates import class_text
from splitwood.explain.text import branches_at
from splitwood.methods import METHODS, method_names
from splitwood.model.fitted import Model
from splitwood.report.subject import target_text
from splitwood.report.tree_view import view_nodes
from splitwood.wording import printable

_MOST_CANDIDATES, _MOST_IMPORTANCES = 50, 8


def describe_tree(history: History) -> dict[str, Any]:
    step = history.current
    table, model, tree = step.table, step.model, step.draft.tree
    nodes, legend = view_nodes(model, model, list(range(tree.node_count)))
    for node, path, feature in zip(nodes, step.draft.paths, tree.feature.tolist(), strict=True):
        node |= {"path": ".".join(map(str, path)), "feature": feature if feature >= 0 else None}
    for leaf in np.flatnonzero(model.tree.is_decided).tolist():
        nodes[leaf]["decision"] = float(step.draft.decisions[leaf])
    if table.validation:
        figures = table.validation.node_rates(tree, _events(model))
        for node, rows, text in zip(nodes, figures.rows, rate_texts(model, figures.rates), strict=True):
            node["lines"].append(
                f"validation: {text} {'of' if model.is_classifier else 'in'} {rows:,.0f}"
                if rows
                else "validation: no rows"
            )
    importances, labels = model.feature_importances_, [*map(str, table.training.truth.labels)]
    leading = [
        at for at in np.argsort(-importances, kind="stable")[:_MOST_IMPORTANCES] if importances[at] > 0
    ]
    return {
        "title": f"Editing the tree for {target_text(model)}" if target_text(model) else "Editing a tree",
        "nodes": nodes,
        "legend": legend._asdict(),
        "scores": _scores(history.previous, step),
        "caveat": _caveat(step),
        "history": [printable(edit.text) for edit in history.edits],
        "importances": [[printable(table.names[at]), percent_text(importances[at])] for at in leading],
        "columns": [[at, printable(name)] for at, name in enumerate(table.names) if at not in table.absent],
        "classes": [[label, printable(label)] for label in labels] or None,
        "methods": _methods(step),
    }


def describe_node(step: Step, node: int) -> dict[str, Any]:
    """Return the node's candidate splits, from the best."""
    found = [one for one in diagnostics.candidates(step, node) if one.split][:_MOST_CANDIDATES]
    features = {name: feature for feature, name in enumerate(step.table.names)}
    return {
        "otherwise": f"No column has a split that improves on this node{step.table.leaf_limit_text}.",
        "candidates": [
            {"feature": features[one.feature], "split": one.split, "score": f"{one.score:.3g}"}
            for one in found
        ],
    }


def describe_recurrence(step: Step, node: int) -> dict[str, Any]:
    found = diagnostics.recurrence(step, node)
    features = {name: feature for feature, name in enumerate(step.table.names)}
    return {
        "resamples": found[0].resamples if found else 0,
        "wins": [[features[one.feature], percent_text(one.share, 0), one.low, one.high] for one in found],
    }


def describe_preview(before: Step, after: Step, node: int) -> dict[str, Any]:
    """Return the branches that a split would have, in training and in validation, and the tree's scores."""
    assert after.edit is not None
    table, model, tree = after.table, after.model, after.draft.tree
    children, events = np.array(tree.children(node)), _events(model)
    cells = [[*map(branch_label, branches_at(model, node, MOST_CATEGORIES))]]
    for rows in filter(None, (table.training, table.validation)):
        figures = Rates(*(own[children] for own in rows.node_rates(tree, events)))
        rates = rate_texts(model, figures.rates)
        if isinstance(events, np.ndarray):
            labels = model.node_predictions[children]
            rates = [
                rate and f"{rate} {printable(str(label))}" for rate, label in zip(rates, labels, strict=True)
            ]
        cells += [[f"{size:,.0f}" for size in figures.rows], rates]
    figure = "Rate" if model.is_classifier or has_exposure(model) else "Mean"
    return {
        "rate": "Class" if isinstance(events, np.ndarray) else figure,
        "branches": list(zip(*cells, strict=True)),
        "score": _scores(before, after)[0],
        "notes": [printable(str(notice)) for notice in after.edit.notices],
    }


def rate_texts(model: Model, rates: Floats) -> list[str]:
    """Spell rates or means alike. That of no rows is blank."""
    known = rates[~np.isnan(rates)]
    texts = iter(
        map(rate_text, known.tolist()) if model.is_classifier or not len(known) else number_texts(known)
    )
    return ["" if np.isnan(rate) else next(texts) for rate in rates]


def rate_name(model: Model, event: int | None) -> str:
    if event is not None:
        return f"Rate of {class_text(model, event)}"
    return f"{'Rate' if has_exposure(model) else 'Mean'} of {target_text(model) or 'the target'}"


def _events(model: Model) -> Integers | int | None:
    """Return the class whose rate each node shows: the positive one, or else the one that it predicts."""
    if not model.is_classifier:
        return None
    return model.node_classes[:, 0] if model.decision.positive is None else model.decision.positive


def _scores(before: Step | None, step: Step) -> list[dict[str, Any]]:
    """Return each score in training and in validation, and how the step changed the latter."""
    now, earlier = ({one.name: one for one in own.validation} if own else {} for own in (step, before))
    rows = []
    for trained in headlines(step.training_scores):
        scored, old = now.get(trained.name, trained._replace(value=None)), earlier.get(trained.name)
        figures = {"training": trained.text, "validation": scored.text, "change": scored.change_text(old)}
        rows.append({"name": trained.name, **figures, "isBetter": scored.improves_on(old)})
    return rows


def _caveat(step: Step) -> str:
    if (scores := step.validation_scores) is None:
        return "There are no validation rows, and scores in training flatter a tree."
    if scores["training_rows"]:
        return "The validation rows are the training rows, so their scores flatter the tree."
    return f"Scored on {scores['rows']:,} {printable(scores['method'])}."


def _methods(step: Step) -> list[dict[str, Any]]:
    """Return the methods that can grow a subtree, the tree's own first, with their settings' names."""
    table = step.table
    task, own = table.learner.task, table.learner.method
    names = ["cart"] if table.monotonic_cst else sorted(method_names("tree"), key=lambda name: name != own)
    return [
        {"name": method.name, "title": method.title, "settings": method.learner_class.setting_names(task)}
        for method in map(METHODS.__getitem__, names)
        if task in method.tasks
    ]
