"""The report's figures of which columns matter, and how."""

from collections.abc import Sequence
from itertools import islice

from splitwood.evaluation.row_sample import sample_rows
from splitwood.explain.layout import rate_text, rate_texts
from splitwood.model.stack import Stack
from splitwood.report.charts import bars, figure
from splitwood.report.dependence import dependence_figures
from splitwood.report.ranking import Ranking
from splitwood.report.shap_summary import shap_figures
from splitwood.report.subject import Subject
from splitwood.wording import counted, listed, printable

_MOST_BARS = 12
_MOST_CHARTS = 6
_ROWS = 5000


def column_figures(subject: Subject, ranking: Ranking) -> list[str]:
    """Return the importances, and with a table the leading columns' SHAP summary and partial dependence."""
    model, rows, privacy = subject.public, subject.rows, subject.privacy
    names = [*map(printable, subject.names)]
    leading = ranking.leading
    shown = {feature: names[feature] for feature in leading if feature not in privacy.id_features}
    has_charts = rows is not None and len(model.targets) == 1
    withheld = [names[feature] for feature in leading[:_MOST_CHARTS] if feature not in shown and has_charts]
    figures = _importance_figures(ranking, names, withheld)
    if rows is not None and has_charts and shown and not model.term_details:  # whose terms say it exactly
        shown = dict(islice(shown.items(), _MOST_CHARTS))
        sample = sample_rows(model, rows, subject.truth, _ROWS, subject.offset)
        figures += shap_figures(model, sample, privacy, shown) if model.is_ensemble else []
        figures += dependence_figures(model, rows, sample, privacy, shown)
    if isinstance(stack := model.structure, Stack):
        methods = [member.method for member in stack.members]
        figures.append(figure("The members' weights", bars(methods, stack.weights, rate_texts)))
    return figures


def _importance_figures(ranking: Ranking, names: Sequence[str], withheld: list[str]) -> list[str]:
    if not (order := ranking.order):
        return []
    title = "Permutation importance" if ranking.is_shuffled else "Importance"
    values = ranking.values
    note = ranking.note
    if not (shown := [feature for feature in order[:_MOST_BARS] if values[feature] > 0]):
        return [figure(title, "<p>No column makes a clear difference.</p>", note)]
    if rest := order[len(shown) :]:
        most = f"{rate_text(values[rest[0]])} at most" if values[rest[0]] > 0 else "no clear effect"
        note += f" Not shown: {counted(len(rest), 'column')} with {most}."
    if withheld:
        note += f" There is no chart of {listed(withheld)}, which may hold names or ids."
    return [figure(title, bars([names[feature] for feature in shown], values[shown], rate_texts), note)]
