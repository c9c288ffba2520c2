"""The typed table that `fit` and `compare` learn from, and what their results say of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
from threadpoolctl import threadpool_limits

from splitwood.arrays import Array
from splitwood.caching import cached_property
from splitwood.data.schema import Column
from splitwood.data.source import cells_of
from splitwood.evaluation.amounts import TargetTally
from splitwood.evaluation.glm import fit_glm
from splitwood.evaluation.measure import Measure
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.truth import TrueLabels
from splitwood.io.entities import IdCandidate
from splitwood.io.grid import is_blank
from splitwood.io.inference import Typed
from splitwood.methods import Task
from splitwood.model.fitted import Model
from splitwood.model.linear import LinearModel
from splitwood.notices import Notice
from splitwood.records import Records
from splitwood.wording import counted


class ColumnCounts(NamedTuple):
    """The number of some rows, and each column's count of missing values and set of categories."""

    rows: int
    missing: dict[str, int]
    categories: dict[str, set[Any]]

    @staticmethod
    def of(table: Any, with_categories: Collection[str]) -> "ColumnCounts":
        blank = {name: is_blank(table[name]) for name in table.column_names}
        categories = {
            name: set(cells_of(table[name].filter(~blank[name])).unique().to_pylist())
            for name in with_categories
        }
        return ColumnCounts(
            len(table), {name: int(missing.sum()) for name, missing in blank.items()}, categories
        )

    def plus(self, other: "ColumnCounts") -> "ColumnCounts":
        """Return the counts of both. It updates and reuses this one's sets of categories."""
        for name, categories in other.categories.items():
            self.categories.setdefault(name, set()).update(categories)
        missing = {name: count + self.missing.get(name, 0) for name, count in other.missing.items()}
        return ColumnCounts(self.rows + other.rows, missing, self.categories)


class TableSummary(NamedTuple):
    """What a result says of the table that it came from."""

    task: Task
    task_reason: Notice
    target: str
    rows: int
    size: str  # such as "344 rows", or with frequencies "1,200 cases"
    group: str | None
    time: str | None
    exposure: str | None = None
    offset: str | None = None


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """A typed and screened table, with the role of each column. It isn't yet encoded for a learner."""

    sample: Sample
    features: dict[str, Typed]
    categorical: list[str]
    unused: dict[str, str]  # by column name, why it isn't a predictor
    order: list[str]  # every column but the target, as in the file
    target: Column
    classes: Array | None
    task_reason: Notice
    # The names of the columns in these roles.
    weight: str | None
    group: str | None
    time: str | None
    are_counts: bool  # whether the weights are frequencies; the sample's rows are then the cases
    group_names: Any = None  # the group column's cells
    time_column: Column | None = None
    candidates: Sequence[IdCandidate] = ()  # the columns that were considered for the groups
    test: Sample | None = None
    test_caveat: str = ""  # says if its rows overlap training's groups or period
    test_is_training: bool = False  # whether it holds the very same rows
    encoding: str | None = None  # as the user named it
    counts: ColumnCounts | None = None  # of the whole table, if that is in chunks and so not in the sample
    chunks_tally: TargetTally | None = None  # likewise, of a target that is a number
    exposure: Column | None = None
    offset: Column | None = None
    measure: Measure = field(default_factory=Measure)  # what a regression is scored by
    min_category_rows: int = 0  # the user's setting, which the GLM keeps to as well

    @cached_property
    def tally(self) -> TargetTally:
        """The kinds of number that the target holds, in the rows that count."""
        return self.chunks_tally or self.sample.tally

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that every learner needs for this table."""
        return {
            "categorical_features": self.categorical,
            # An exposure makes the weights fractional. Each case has had a row of its own since it was read.
            "weight_type": "frequency" if self.are_counts and self.exposure is None else "sampling",
        }

    @property
    def rows(self) -> int:
        return self.counts.rows if self.counts else len(self.sample)

    def truth_of(self, sample: Sample) -> TrueLabels:
        """Return the true values of its rows or the test table's, with the measure to score them by."""
        return sample.truth(self.classes)._replace(measure=self.measure)

    def fit_glm(self, sample: Sample) -> LinearModel | None:
        """Fit the baseline GLM to some of its rows, if its scores have one."""
        if not self.has_glm or not len(sample.counted_rows):
            return None
        # BLAS's sums depend on its threads, and a cluster's workers have fewer than this process.
        with threadpool_limits(1, "blas"):
            return fit_glm(sample.table, self.truth_of(sample), self.categorical, self.min_category_rows)

    @property
    def has_glm(self) -> bool:
        return self.exposure is not None or self.measure != Measure()

    @property
    def summary(self) -> TableSummary:
        size, weights = counted(self.rows, "row"), self.sample.weights
        if self.are_counts:
            size = counted(self.rows if weights is None else int(weights.sum()), "case")
        roles = self.group, self.time, *(one.name if one else None for one in (self.exposure, self.offset))
        return TableSummary(self.task, self.task_reason, self.target.name, self.rows, size, *roles)


def describe_columns(model: Model, data: TrainingTable) -> Records[dict[str, Any]]:
    """Return a record of how each column but the target was used."""
    kinds = {column.name: column for column in model.schema.given}
    counts = data.counts or ColumnCounts.of(
        pa.table({name: typed.cells for name, typed in data.features.items()}),
        [name for name, column in kinds.items() if column.has_categories],
    )
    described = Records[dict[str, Any]]()
    for name in data.order:
        if name in data.unused:
            described.append({"name": name, "kind": "unused", "reason": data.unused[name]})
            continue
        kind = "category" if kinds[name].unseen_category else kinds[name].kind  # if target-encoded
        categories = {"levels": len(counts.categories[name])} if name in counts.categories else {}
        described.append({"name": name, "kind": kind, "gaps": counts.missing[name]} | categories)
    return described
