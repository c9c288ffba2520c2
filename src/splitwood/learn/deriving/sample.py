"""The sample of a table on which derived columns are tried, and trials of sets of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.bins import BYTE_BINS, draw_at_most
from splitwood.data.derivation import Derivation
from splitwood.data.derived_columns import derive_further, with_derivations
from splitwood.data.folds import TRAIN, make_blocks
from splitwood.data.schema import Schema
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.defaults import candidate_settings, core_params, trial_bins
from splitwood.learn.boosting.folds import all_training
from splitwood.learn.boosting.objective import Loss, Objective
from splitwood.learn.boosting.start import objective_for
from splitwood.learn.boosting.table import BoostingTable, prepare
from splitwood.learn.boosting.trials import Trial, column_gains

# The sample is a tenth of the table within these bounds. A wide table's is cut to the cells.
_USUAL_ROWS, _MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 40_000, 100_000, 5000, 10_000_000
# A short booster ranks the columns by their gain, on about so many rows a tree.
_SCREEN_RATE, _SCREEN_ROUNDS, _SCREEN_ROWS, _SCREEN_BINS = 0.3, 30, 6000, 32
_COLUMNS_ALL_DRAWN = 36
_LEAST_ROW_LOSS, _GAIN_PER_LOSS = 0.5, 3


def sample_places(first: int, rows: int, all_rows: int, columns: int) -> Integers:
    """Return the sample's positions among `rows` rows that follow `first` others."""
    most = min(np.clip(all_rows // 10, _USUAL_ROWS, _MOST_ROWS), max(_MOST_CELLS // columns, _FEWEST_ROWS))
    places = draw_at_most(int(most), first, rows, all_rows)
    return np.arange(rows) if places is None else places


@dataclass(frozen=True, eq=False)
class Sample:
    """A sample, with the loss that its trials use and the columns that they start from."""

    data: TrainingSet
    objective: Objective
    blocks: Integers  # as in Folds
    seed: int
    features: Sequence[int]

    @staticmethod
    def of(data: TrainingSet, loss: Loss, seed: int) -> "Sample":
        return Sample(
            data, objective_for(loss, data), make_blocks(data, seed), seed, range(len(data.columns))
        )

    def table(
        self, derivations: Sequence[Derivation] = (), max_bins: int = BYTE_BINS, mask: Integers | None = None
    ) -> BoostingTable:
        """Return the table of `features` and these further columns, encoded from `mask`'s rows or all."""
        data = self.data
        schema = with_derivations(data.schema, derivations)
        columns = derive_further(schema, data.columns)
        kept = [*self.features, *range(len(data.columns), len(columns))]
        unpooled = (*(data.unpooled or data.schema).columns, *schema.columns[len(data.columns) :])
        narrowed = replace(
            data,
            schema=Schema(tuple(schema.columns[feature] for feature in kept), schema.named),
            unpooled=Schema(tuple(unpooled[feature] for feature in kept), schema.named),
            columns=[columns[feature] for feature in kept],
        )
        rows = data.rows if mask is None else np.flatnonzero(mask & TRAIN).astype(np.int32)
        return prepare(narrowed, self.objective, rows, lambda: self.blocks, trial_bins(data, max_bins), None)

    def params(self, table: BoostingTable, rate: float, **changes: Any) -> _core.BoostParams:
        """Return the core's form of boosting's usual settings for such a table, with these changes.

        Little is left to chance, so that two trials differ by their columns rather than by their draws.
        """
        share = min(max(0.5, _COLUMNS_ALL_DRAWN / len(table.data.columns)), 1.0)
        penalty = self.objective.hessian_unit
        changes = {"random_cut_share": 0.0, "max_features": share, "l2_regularization": penalty} | changes
        (settings,) = candidate_settings(table.data, self.objective, changes, 0)
        return core_params(table.data, self.objective, settings, rate)

    def gains(self, derivations: Sequence[Derivation] = ()) -> Floats:
        """Return the share of a short booster's gain that goes to each column of `table(derivations)`."""
        table = self.table(derivations, _SCREEN_BINS)
        share = min(0.8, _SCREEN_ROWS / self.data.row_count)
        params = self.params(table, _SCREEN_RATE, subsample=share, max_features=0.4, random_cut_share=0.3)
        return column_gains(self.objective, table, all_training(self.data), params, _SCREEN_ROUNDS, self.seed)

    def improves(self, new: Trial, old: Trial, share: float, rows: float) -> bool:
        """Return whether the loss falls by more than this share of it plus the loss of so many rows.

        The folds must also agree: those that gain must gain several times what the others lose.
        """
        # With a rare or an easy class the mean loss is tiny, but a few rows move it as much as ever.
        row_loss = max(abs(old.loss), _LEAST_ROW_LOSS if self.data.classes else 0)
        least = share * abs(old.loss) + rows * row_loss / self.data.independent_rows
        gains = old.sums[len(old.curve) - 1] - new.sums[len(new.curve) - 1]
        return old.loss - new.loss > least and gains.clip(0).sum() > _GAIN_PER_LOSS * (-gains).clip(0).sum()

    def with_leading(self, count: int) -> "Sample":
        """Return the sample with at most so many columns: those that gain most."""
        if len(self.features) <= count:
            return self
        leading = np.argsort(-self.gains(), kind="stable")[:count]
        return replace(self, features=np.take(self.features, np.sort(leading)).tolist())

    def extended(self, derivations: Sequence[Derivation]) -> "Sample":
        """Return the sample with these further columns among its `features`."""
        data = self.data
        schema = with_derivations(data.schema, derivations)
        unpooled = data.unpooled and with_derivations(data.unpooled, derivations)
        wider = replace(data, schema=schema, unpooled=unpooled, columns=derive_further(schema, data.columns))
        return replace(
            self, data=wider, features=[*self.features, *range(len(data.columns), len(wider.columns))]
        )
