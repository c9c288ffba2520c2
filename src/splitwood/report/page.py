"""Puts the report together."""

import json
from html import escape
from string import Template
from typing import Any

from splitwood.explain.naming import Names, with_names
from splitwood.explain.outputs import outputs_sentence
from splitwood.model.selecting import model_of
from splitwood.report.assets import asset, script_hash
from splitwood.report.findings import findings
from splitwood.report.nodes import describe_tree
from splitwood.report.privacy import MIN_ROWS
from splitwood.report.ranking import rank_columns
from splitwood.report.scored import saved_scores, table_scores
from splitwood.report.sections import columns_markup, scores_markup
from splitwood.report.segment_markup import segments_markup
from splitwood.report.segments import SegmentTable, public_table
from splitwood.report.static_tree import static_tree
from splitwood.report.subject import ShownTree, Subject, make_subject, show_tree, title_text, values_and_truth
from splitwood.report.terms import terms_markup
from splitwood.report.text_fit import prose
from splitwood.wording import counted, listed, printable


def export_html(
    model: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    exposure: Any = None,
    offset: Any = None,
    tree: int | None = None,
    min_rows: int = MIN_ROWS,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> str:
    """Return the report, as one HTML page that loads nothing and shows no name or id.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to describe.
    X : table of shape (n_rows, n_features), default=None
        Rows for partial dependence, for the segments' sizes, and for counting each category.
    y : array-like of shape (n_rows,), default=None
        Their true values, for scores beside those that the fit saved.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights.
    exposure : array-like, float or str, default=None
        For a model that was fitted with one: each row's exposure, or the name of its column in `X`. None
        takes the column that the model names. `y` holds the totals.
    offset : array-like, float or str, default=None
        The same for an offset.
    tree : int, default=None
        Which tree of an ensemble to draw, at the end of the page. None draws none.
    min_rows : int, default=5
        The fewest rows that a figure may rest on. With 1, a small teaching table's tree is shown whole.
    feature_names : list or dict, default=None
        The names to show for the columns: one for each, or a dict from some of their own names.
    class_names : list or dict, default=None
        The same for the classes.
    title : str, default=None
        The page's title. None names the target.

    Returns
    -------
    str
        An HTML document.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"age": range(20, 60)}, ["no"] * 20 + ["yes"] * 20
    >>> page = sw.export_html(sw.DecisionTreeClassifier().fit(X, y), X, y)
    >>> page.splitlines()[0]
    '<!doctype html>'
    """
    values, truth = values_and_truth(model, X, y, sample_weight, exposure, offset)
    subject = make_subject(model_of(model), X, truth, min_rows, feature_names, class_names, values, offset)
    return make_page(subject, tree, title)[0]


def make_page(subject: Subject, tree: int | None, title: str | None) -> tuple[str, SegmentTable | None]:
    """Return the page, and a single tree's segments."""
    model = subject.public
    truth = subject.public_truth
    privacy = subject.privacy
    shown = None if model.is_ensemble and tree is None else show_tree(subject, tree)
    table = public_table(subject, shown) if shown and not model.is_ensemble else None
    saved = saved_scores(model, privacy.min_rows)
    values = subject.values
    own = None if truth is None or values is None else table_scores(model, values, truth, privacy)
    ranking = rank_columns(model, subject.X, truth) if privacy.training_rows >= privacy.min_rows else None
    found = findings(
        subject, [*saved, own] if own else saved, ranking.leading if ranking else [], shown, table
    )
    points = "".join(f"<li>{prose(text)}</li>" for text in found)

    # Each section's id, link, heading and content.
    sections = [
        ("findings", "Findings", "What was found", f"<ul>{points}</ul>"),
        ("segments", "Segments", "The segments", segments_markup(table) if table and table.segments else ""),
        ("terms", "Terms", "What each term adds", terms_markup(subject) if model.term_details else ""),
        ("scores", "Scores", "How well it predicts", scores_markup(subject, saved, own)),
        ("columns", "Columns", "What it depends on", columns_markup(subject, ranking) if ranking else ""),
    ]
    if shown and model.is_ensemble:
        sections.append(
            ("explore", "Tree", f"Tree {tree} of {len(model.trees):,}", _tree_markup(subject, shown))
        )
    elif shown:
        sections.insert(2, ("explore", "Tree", "The tree", _tree_markup(subject, shown)))
    sections = [section for section in sections if section[-1]]

    script = "".join(map(asset, ["elements.js", "report.js", *["tree_view.js", "tree.js"] * bool(shown)]))
    page = Template(asset("report.html")).substitute(
        title=escape(title_text(model, title)),
        summary=escape(
            f"{model.title} with {model.size_text}, from {counted(model.n_features_in_, 'column')}."
            + f" {outputs_sentence(model)}".rstrip()
            + _derived_sentence(subject)
        ),
        links=" ".join(f'<a href="#{name}">{link}</a>' for name, link, _, _ in sections),
        sections="\n".join(
            f'<section id="{name}"><h2>{heading}</h2>{content}</section>'
            for name, _, heading, content in sections
        ),
        limit=f", and none rests on fewer than {privacy.min_rows:,} rows" * (privacy.min_rows > 1),
        script=script,
        script_hash=script_hash(script),
        style=asset("report.css"),
    )
    return page, table


def _tree_markup(subject: Subject, shown: ShownTree) -> str:
    data = describe_tree(subject, shown)
    legend = data.pop("legend")
    keys = (
        f'<span><i style="background:{colour}"></i>{escape(text)}</span>'
        for text, colour in legend["entries"]
    )
    notes = ["This is one tree's part. The model combines them all."] * subject.model.is_ensemble
    return Template(asset("tree.html")).substitute(
        note=escape(" ".join([*notes, data["withheld"]]).strip()),
        legend=f"<b>{escape(legend['title'])}</b>{''.join(keys)}"
        f'<span class="note">{escape(legend["note"])}</span>',
        view=asset("tree_view.html"),
        static=static_tree(shown, data),
        # With no "<", the data can't end its element or open a comment.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )


def _derived_sentence(subject: Subject) -> str:
    if not (names := with_names(subject.model, subject.names).derived_features_):
        return ""
    derived = listed([*map(printable, names)], 6)
    return f" It derives {derived}, whose effects are shown under the columns that they come from."
