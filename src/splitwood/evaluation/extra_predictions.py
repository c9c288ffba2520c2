"""What a model is scored by besides its values: its intervals, its GLM, and classes set by hand."""

from typing import Any, NamedTuple

from splitwood.evaluation.measure import measure_of
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.truth import glm_values, interval_bounds
from splitwood.io.model_tables import FeatureReader, interval_columns
from splitwood.model.fitted import Model
from splitwood.model.intervals import USUAL_COVERAGE
from splitwood.model.selecting import check_coverage


class ExtraPredictions(NamedTuple):
    """Fills the fields of `TrueLabels` that come from a model.

    What a table lacks the columns for is left out, unless intervals were asked for by their `coverage`.
    """

    model: Model
    coverage: float | None = None

    def feature_reader(self, reads_all: bool) -> FeatureReader:
        """Return a reader of the model's columns, and of those that these predictions need."""
        glm, columns = self.model.glm, interval_columns(self.model)
        if self.coverage is not None:
            check_coverage(self.model, self.coverage)
        if glm is not None:
            schema = glm.reading_like(self.model.schema).schema
            columns = columns | {feature: schema.columns[feature] for feature in glm.features}
        needed = () if self.coverage is None else interval_columns(self.model)
        return FeatureReader(self.model, reads_all, columns, columns.keys() - needed)

    @property
    def settings(self) -> dict[str, Any]:
        return {"measure": measure_of(self.model), "coverage": self.coverage or USUAL_COVERAGE}

    def by_row(self, named: Model, rows: Sample) -> dict[str, Any]:
        """Return the fields that are by row, from the model that the reader gave with the rows' table."""
        offset = None if rows.offset is None else rows.offset[:, None]
        bounds = interval_bounds(named, rows.table, self.coverage, rows.offset, rows.exposure)
        return {
            "glm_values": glm_values(named, rows.table, offset),
            "bounds": bounds,
            "decided": named.decided_for(rows.table),
        }
