"""An editor's steps, to undo and redo."""

from dataclasses import dataclass, replace
from typing import Any

from splitwood.caching import cached_property
from splitwood.editing.draft import Draft
from splitwood.editing.edits import Edit
from splitwood.editing.scoring import change_text, headline, score_text
from splitwood.editing.table import EditingTable
from splitwood.evaluation.scores import Scores
from splitwood.model.fitted import Model
from splitwood.wording import counted


@dataclass(frozen=True, eq=False)
class Step:
    """The tree after an edit, or at the start. Its model and scores are made when first wanted."""

    table: EditingTable
    draft: Draft
    edit: Edit | None = None

    @staticmethod
    def after(table: EditingTable, edit: Edit) -> "Step":
        return Step(table, edit.draft, edit)

    @property
    def text(self) -> str:
        return self.edit.text if self.edit else "Start"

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


class History:
    """The steps so far, and those that were undone."""

    def __init__(self, first: Step) -> None:
        self.steps, self.undone = [first], list[Step]()

    @property
    def current(self) -> Step:
        return self.steps[-1]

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

    def summary(self) -> str:
        """Say what the last edit was, and what it did to the validation score."""
        last = self.records(2)[-1]
        text = f"{last['edit']}. The tree has {counted(last['leaves'], 'leaf')}."
        if last.get("validation") is None:
            return text
        name, value = last["score"], last["validation"]
        change = "" if last["change"] is None else f" ({change_text(name, value, value - last['change'])})"
        score = f"{name} is {score_text(name, value)}{change}"
        return f"{text} {score} on {self.current.table.validation_text}."

    def records(self, most: int = 0) -> list[dict[str, Any]]:
        """Return each step's text, size, and main validation score with its change; or the `most` last."""
        records: list[dict[str, Any]] = []
        before: float | None = None
        for step in self.steps[-most:]:
            record: dict[str, Any] = {"edit": step.text, "leaves": step.draft.tree.n_leaves}
            if step.validation_scores:
                name, value = next(iter(headline(step.validation_scores).items()))
                change = None if value is None or before is None else value - before
                record, before = record | {"score": name, "validation": value, "change": change}, value
            records.append(record)
        return records
