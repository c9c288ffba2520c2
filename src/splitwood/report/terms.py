"""The report's section on an additive model's terms, or on a scorecard's points."""

from html import escape

from splitwood.draw.svg import svg_elements
from splitwood.draw.term_panels import curve_limits, make_panel
from splitwood.draw.terms import MOST_TERMS, leading_terms, terms_note
from splitwood.explain.naming import with_names
from splitwood.explain.scorecard_table import band_rows, scorecard_notes
from splitwood.explain.terms import Terms, terms
from splitwood.model.fitted import Model
from splitwood.report.charts import drawing, figure, grid
from splitwood.report.privacy import with_public_categories
from splitwood.report.subject import Subject
from splitwood.report.suppression import without_small_leaves
from splitwood.wording import counted, listed, printable

_MOST_CATEGORIES = 6


def terms_markup(subject: Subject) -> str:
    """Return a chart for each leading term, except those of names or ids, and a scorecard's table."""
    privacy = subject.privacy
    model = with_names(without_small_leaves(subject.public, privacy.min_rows), subject.names)
    if privacy.training_rows < privacy.min_rows or not (every := terms(model)):
        return ""
    public = Terms(term for term in every if privacy.id_features.isdisjoint(term.features))
    shown = leading_terms(public, MOST_TERMS)
    note = terms_note(model)
    if rest := len(public) - len(shown):
        note += f" Not shown: {counted(rest, 'smaller term')}."
    if withheld := [printable(term.name) for term in every if term not in public]:
        note += f" There is no chart of {listed(withheld)}, which may hold names or ids."
    limits = curve_limits(shown, privacy.min_rows)
    panels = (make_panel(term, limits, privacy.min_rows) for term in shown)
    charts = [f"<figure>{drawing(one.height, svg_elements(one), one.description)}</figure>" for one in panels]
    points = ""
    if model.points_scale:
        named = with_public_categories(with_names(subject.public, subject.names), privacy)
        points = _points_markup(named, {term.name for term in public}, privacy.min_rows)
    return f'{points}<p class="note">{escape(note)}</p><div class="figures">{"".join(charts)}</div>'


def _points_markup(model: Model, public: set[str], min_rows: int) -> str:
    start, *bands = band_rows(model, _MOST_CATEGORIES)
    tables = [
        figure(name, grid(["band", "points"], [[row["band"], str(row["points"])] for row in own]))
        for name in dict.fromkeys(row["column"] for row in bands if row["column"] in public)
        if (own := [row for row in bands if row["column"] == name and row["rows"] >= min_rows])
    ]
    note = " ".join([f"Every row starts with {start['points']} points.", *scorecard_notes(model)])
    return f'<p>{escape(note)}</p><div class="figures">{"".join(tables)}</div>'
