"""An editor's steps, to undo and redo."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from splitwood.arrays import Integers
from splitwood.caching import cached_property
from splitwood.editing.draft import Draft, NodePath
from splitwood.editing.headlines import Headline, headlines
from splitwood.editing.table import EditingTable
from splitwood.evaluation.scores import Scores
from splitwood.learn.growth.predictions import find_leaves
from splitwood.model.fitted import Model
from splitwood.notices import Notice
from splitwood.wording import counted


class Call(NamedTuple):
    """A call of one of the editor's methods, as a script repeats it."""

    method: str
    path: NodePath
    arguments: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = {}


class Edit(NamedTuple):
    """How to tell of an edit, and how to repeat it."""

    text: str
    call: Call
    notices: tuple[Notice, ...] = ()
    # If the rows chose the splits, the subtree that they gave. Another table would give another.
    chosen: Draft | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """The tree after an edit, or at the start. Its model and scores are made when first wanted."""

    table: EditingTable
    draft: Draft
    edit: Edit | None = None

    @property
    def text(self) -> str:
        return self.edit.text if self.edit else "Start"

    def rows_at(self, node: int) -> Integers:
        """Return the rows of the training set that reach a node, in ascending order."""
        data, tree = self.table.data, self.draft.tree
        return data.rows[tree.beneath(node)[find_leaves(data, tree, data.rows)]] if node else data.rows

    @cached_property
    def _unscored(self) -> Model:
        return self.table.model_of(self.draft, self.edit is not None)

    @cached_property
    def model(self) -> Model:
        scores = self.validation_scores
        return replace(self._unscored, held_out_scores=scores) if scores else self._unscored

    @cached_property
    def training_scores(self) -> Scores:
        if len(self.table.dataset.targets) > 1:
            raise ValueError("Scores are for one target, and the tree has several.")
        return self.table.training.scores(self._unscored, self.draft.tree)

    @cached_property
    def validation_scores(self) -> Scores | None:
        if (rows := self.table.validation) is None:
            return None
        return {"method": self.table.validation_text} | rows.scores(self._unscored, self.draft.tree)

    @property
    def validation(self) -> list[Headline]:
        """The validation scores to watch, if there are validation rows."""
        return headlines(self.validation_scores) if self.validation_scores else []


class History:
    """The steps so far, and those that were undone."""

    def __init__(self, first: Step) -> None:
        self.steps, self.undone = [first], list[Step]()

    @property
    def current(self) -> Step:
        return self.steps[-1]

    @property
    def previous(self) -> Step | None:
        return self.steps[-2] if len(self.steps) > 1 else None

    @property
    def edits(self) -> list[Edit]:
        return [step.edit for step in self.steps if step.edit]

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.undone.clear()

    def undo(self) -> None:
        if len(self.steps) == 1:
            raise ValueError("There is no edit to undo.")
        self.undone.append(self.steps.pop())

    def redo(self) -> None:
        if not self.undone:
            raise ValueError("There is no edit to redo.")
        self.steps.append(self.undone.pop())

    def summary(self) -> list[str]:
        """Return lines that say what the last edit was, and what it did to the validation scores."""
        step, earlier = (
            self.current,
            {one.name: one for one in self.previous.validation} if self.previous else {},
        )
        lines = [f"{step.text}. The tree has {counted(step.draft.tree.n_leaves, 'leaf')}."]
        if known := [one for one in step.validation if one.value is not None]:
            lines.append(f"On {step.table.validation_text}:")
        for one in known:
            change = one.change_text(earlier.get(one.name))
            lines.append(f"  {one.name}: {one.text}" + f" ({change})" * bool(change))
        return lines

    def records(self) -> list[dict[str, Any]]:
        """Return each step's text and size, and its main validation score with how that changed."""
        records: list[dict[str, Any]] = []
        before: float | None = None
        for step in self.steps:
            records.append({"edit": step.text, "leaves": step.draft.tree.n_leaves})
            for main in step.validation[:1]:
                change = None if main.value is None or before is None else main.value - before
                records[-1] |= {"score": main.name, "validation": main.value, "change": change}
                records[-1]["scored_on"], before = step.table.validation_text, main.value
        return records
