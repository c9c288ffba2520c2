"""The report's figures of which columns matter, and how."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from splitwood.evaluation.truth import TrueLabels
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.report.charts import bars, figure
from splitwood.report.dependence import dependence_figures
from splitwood.report.labels import share_texts
from splitwood.report.privacy import Privacy
from splitwood.report.ranking import Ranking, rank_columns
from splitwood.report.shap_summary import shap_figures
from splitwood.wording import counted, listed, printable

_MOST_BARS, _MOST_CHARTS = 12, 6
# A column matters if it has this share of the leader's importance, and more than a few rows' luck gives.
_LEAST_SHARE, _LUCKY_ROWS = 0.02, 5


def leading_columns(model: Model, X: Any, truth: TrueLabels | None) -> list[int]:
    """Return the features that matter, in the order of the chart of importances."""
    ranking = rank_columns(model, X, truth)
    luck = _LUCKY_ROWS / model.effective_rows if ranking.is_shuffled else 0
    least = max(_LEAST_SHARE * ranking.values.max(), min(luck, 0.05))
    return [feature for feature in _in_order(model, ranking) if ranking.values[feature] > least]


def column_figures(
    model: Model, X: Any, truth: TrueLabels | None, privacy: Privacy, names: Sequence[str]
) -> list[str]:
    """Return the importances, and with a table the leading columns' SHAP summary and partial dependence."""
    if privacy.training_rows < privacy.min_rows:
        return []
    names = [*map(printable, names)]
    leading = leading_columns(model, X, truth)
    shown = {feature: names[feature] for feature in leading if feature not in privacy.id_features}
    has_charts = X is not None and len(model.targets) == 1
    withheld = [names[feature] for feature in leading[:_MOST_CHARTS] if feature not in shown and has_charts]
    figures = _importance_figures(model, rank_columns(model, X, truth), names, withheld)
    if has_charts and shown:
        rows, shown = model.encode(X, None), dict(islice(shown.items(), _MOST_CHARTS))
        figures += shap_figures(model, rows, truth, privacy, shown) if model.is_ensemble else []
        figures += dependence_figures(model, rows, truth, privacy, shown)
    if isinstance(stack := model.structure, Stack):
        methods = [member.method for member in stack.members]
        figures.append(figure("The members' weights", bars(methods, stack.weights, share_texts)))
    return figures


def _in_order(model: Model, ranking: Ranking) -> list[int]:
    return sorted(model.used_features, key=lambda feature: -ranking.values[feature])


def _importance_figures(
    model: Model, ranking: Ranking, names: Sequence[str], withheld: list[str]
) -> list[str]:
    if not (order := _in_order(model, ranking)):
        return []
    title, values, note = (
        "Permutation importance" if ranking.is_shuffled else "Importance",
        ranking.values,
        ranking.note,
    )
    if not (shown := [feature for feature in order[:_MOST_BARS] if values[feature] > 0]):
        return [figure(title, "<p>No column makes a clear difference.</p>", note)]
    if rest := order[len(shown) :]:
        most = f"{share_texts(values[rest[:1]])[0]} at most" if values[rest[0]] > 0 else "no clear effect"
        note += f" Not shown: {counted(len(rest), 'column')} with {most}."
    if withheld:
        note += f" There is no chart of {listed(withheld)}, which may hold names or ids."
    return [figure(title, bars([names[feature] for feature in shown], values[shown], share_texts), note)]
