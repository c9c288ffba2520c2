"""Answers the page's requests. The page names nodes and columns by number, and never a path or any code."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from splitwood.arrays import is_whole
from splitwood.editing import edits
from splitwood.editing.browser import views
from splitwood.editing.browser.column_view import describe_column
from splitwood.editing.browser.saved_files import SavedFiles
from splitwood.editing.hand_splits import SplitArguments
from splitwood.editing.history import History, Step
from splitwood.notices import Notice
from splitwood.wording import printable, quoted

MOST_LEAVES = 2_000
# What the page may set of a subtree's growth.
_LIMITS = "max_leaf_nodes", "max_depth", "min_samples_leaf"

Request = Mapping[str, Any]
Answer = dict[str, Any]


class StaleRequest(Exception):
    """The request was made for a tree that has since changed, so its node's number may mean another."""


class Page:
    """The state that every tab shares. It lives here, so that a reload loses nothing."""

    def __init__(self, history: History, files: SavedFiles, notes: Sequence[Notice]) -> None:
        if len(history.current.model.targets) > 1:
            raise ValueError("The page edits a tree of one target, and this one has several.")
        _check_size(history.current)
        self._history, self.files, self._notes = history, files, notes
        self.version, self._lock = 0, threading.Lock()
        # A column that was barred stays so when the work is taken up again.
        barred = {name for edit in history.edits for name in edit.call.keywords.get("drop", ())}
        self._barred = {*map(history.current.table.find_feature, barred)}
        # These only look, so they run beside each other. The others take turns.
        self._questions: dict[str, Callable[[Step, Request], Answer]] = {
            "node": lambda step, request: views.describe_node(step, _node(step, request)),
            "recurrence": lambda step, request: views.describe_recurrence(step, _node(step, request)),
            "column": _describe_column,
            "preview": self._preview,
        }
        self._changes: dict[str, Callable[[Request], str]] = {
            "tree": lambda request: "",
            "edit": self._edit,
            "undo": self._undo,
            "redo": self._redo,
            "bar": self._bar,
            "save": lambda request: files.save(),
        }
        self.actions = {*self._questions, *self._changes}

    def answer(self, action: str, request: Any) -> Answer:
        if not isinstance(request, dict):
            raise TypeError("A request is a JSON object.")
        with self._lock:
            if action not in ("tree", "bar") and request.get("version") != self.version:
                raise StaleRequest(
                    "The tree had changed in another tab, so nothing was done. This is the tree now."
                )
            step = self._history.current
            if action in self._changes:
                message = self._changes[action](request)
                if self._history.current is not step:
                    self.version += 1
                    message += self._keep_spare()
                return self._tree() | {"message": printable(message)}
        return self._questions[action](step, request)

    def _keep_spare(self) -> str:
        try:
            self.files.keep_spare()
        except (OSError, ValueError) as error:
            return f" No spare copy could be kept, and saving may fail too: {error}"
        return ""

    def _tree(self) -> Answer:
        history = self._history
        return views.describe_tree(history) | {
            "version": self.version,
            "canUndo": bool(history.edits),
            "canRedo": bool(history.undone),
            "barred": sorted(self._barred),
            "isSaved": self.files.is_saved,
            "file": printable(self.files.model.name),
            "notes": [printable(str(notice)) for notice in self._notes if not notice.options],
        }

    def _preview(self, step: Step, request: Request) -> Answer:
        if request.get("kind") not in ("split", "move"):
            raise ValueError("Only a split can be tried out.")
        return views.describe_preview(step, self._after(step, request), _node(step, request))

    def _edit(self, request: Request) -> str:
        step = self._after(self._history.current, request)
        _check_size(step)
        self._history.add(step)
        assert step.edit is not None
        return " ".join([f"{step.text}.", *map(str, step.edit.notices)])

    def _undo(self, request: Request) -> str:
        self._history.undo()
        return f"Undid: {self._history.undone[-1].text}."

    def _redo(self, request: Request) -> str:
        self._history.redo()
        return f"Redid: {self._history.current.text}."

    def _bar(self, request: Request) -> str:
        feature = _feature(self._history.current, request)
        self._barred = self._barred | {feature} if request.get("isBarred") else self._barred - {feature}
        return ""

    def _after(self, step: Step, request: Request) -> Step:
        """Return the step that the requested edit leads to."""
        node, kind = _node(step, request), request.get("kind")
        where = SplitArguments(*map(request.get, SplitArguments._fields))
        if kind == "split":
            return edits.split(step, node, step.table.names[_feature(step, request)], where)
        if kind == "move":
            return edits.move(step, node, where)
        if kind == "collapse":
            return edits.collapse(step, node)
        if kind == "decide":
            return edits.decide(step, node, request.get("prediction"))
        if kind == "grow":
            limits = {name: request[name] for name in _LIMITS if request.get(name) is not None}
            method = request.get("model")
            if (
                method == "cart" and limits
            ):  # a limit would otherwise ask for the greedy tree, which isn't validated
                limits["size"] = "readable"
            return edits.grow(step, node, method, [step.table.names[one] for one in self._barred], **limits)
        raise ValueError(f"There is no edit {quoted(kind)}.")


def _describe_column(step: Step, request: Request) -> Answer:
    event = request.get("event")
    if event is not None and not (is_whole(event) and 0 <= event < len(step.table.training.truth.labels)):
        raise ValueError(f"There is no class {quoted(event)}.")
    return describe_column(step, _node(step, request), _feature(step, request), event)


def _node(step: Step, request: Request) -> int:
    return step.draft.checked(request.get("node"))


def _feature(step: Step, request: Request) -> int:
    feature: Any = request.get("feature")
    if not is_whole(feature) or not 0 <= feature < len(step.table.names) or feature in step.table.absent:
        raise ValueError(f"There is no column {quoted(feature)}.")
    return feature


def _check_size(step: Step) -> None:
    if (leaves := step.draft.tree.n_leaves) > MOST_LEAVES:
        raise ValueError(
            f"The page edits trees of up to {MOST_LEAVES:,} leaves, and this has {leaves:,}. "
            "Limit or prune it."
        )
