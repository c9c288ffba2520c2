"""Answers the page's requests. The page names nodes and columns by number, and never a path or any code."""

import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from splitwood.arrays import is_whole
from splitwood.editing import edits
from splitwood.editing.browser import views
from splitwood.editing.browser.column_view import describe_column
from splitwood.editing.edits import Edit
from splitwood.editing.history import History, Step
from splitwood.editing.saving import AnyPath, script_path
from splitwood.io.output_paths import check_output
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

    def __init__(
        self,
        history: History,
        save: Callable[[AnyPath, AnyPath | None], None],
        path: AnyPath,
        script: AnyPath | None,
        notes: Sequence[Notice],
    ) -> None:
        self._history, self._save, self._notes = history, save, notes
        self._paths = Path(path), script_path(path, script)
        check_output(str(self._paths[0]))
        check_output(str(self._paths[1]), option="script")
        if len(history.current.model.targets) > 1:
            raise ValueError("The page edits a tree of one target, and this one has several.")
        _check_size(history.current)
        self.version, self._lock = 0, threading.Lock()
        self._saved: Step | None = None
        # These only look, so they run beside each other. The others take turns.
        self._questions: dict[str, Callable[[Step, Request], Answer]] = {
            "node": lambda step, request: views.describe_node(step, _node(step, request)),
            "recurrence": lambda step, request: views.describe_recurrence(step, _node(step, request)),
            "column": lambda step, request: describe_column(
                step, _node(step, request), _feature(step, request)
            ),
            "preview": lambda step, request: views.describe_preview(
                step, _after(step, request), _node(step, request)
            ),
        }
        self._changes: dict[str, Callable[[Request], str]] = {
            "edit": self._edit,
            "undo": self._undo,
            "redo": self._redo,
            "save": self._save_both,
        }
        self.actions = {"tree", *self._questions, *self._changes}

    def answer(self, action: str, request: Any) -> Answer:
        if not isinstance(request, dict):
            raise TypeError("A request is a JSON object.")
        with self._lock:
            if action != "tree" and request.get("version") != self.version:
                raise StaleRequest(
                    "The tree had changed in another tab, so nothing was done. This is the tree now."
                )
            step = self._history.current
            if action not in self._questions:
                message = self._changes[action](request) if action in self._changes else ""
                self.version += self._history.current is not step
                return self._tree() | {"message": printable(message)}
        return self._questions[action](step, request)

    def close(self) -> str:
        """Keep any edits that weren't saved under another name, and say where things stand."""
        with self._lock:
            path, script = self._paths
            if self._saved is self._history.current:
                return f"The model is in {path}, and its script in {script}."
            if not self._history.edits:
                return "There were no edits to keep."
            names = (
                path.with_stem(f"{path.stem}_unsaved{number if number > 1 else ''}") for number in count(1)
            )
            spare = next(name for name in names if not name.exists() and not script_path(name, None).exists())
            self._save(spare, None)
            return (
                f"The last edits weren't saved, so they are kept in {spare} and {script_path(spare, None)}."
            )

    def _tree(self) -> Answer:
        history = self._history
        return views.describe_tree(history) | {
            "version": self.version,
            "canUndo": bool(history.edits),
            "canRedo": bool(history.undone),
            "isSaved": self._saved is history.current,
            "file": printable(self._paths[0].name),
            "notes": [printable(str(notice)) for notice in self._notes if not notice.options],
        }

    def _edit(self, request: Request) -> str:
        step = _after(self._history.current, request)
        self._history.add(step)
        assert step.edit is not None
        return " ".join([f"{step.edit.text}.", *map(str, step.edit.notices)])

    def _undo(self, request: Request) -> str:
        self._history.undo()
        return f"Undid: {self._history.undone[-1].text}."

    def _redo(self, request: Request) -> str:
        self._history.redo()
        return f"Redid: {self._history.current.text}."

    def _save_both(self, request: Request) -> str:
        self._save(*self._paths)
        self._saved = self._history.current
        return f"Saved the model to {self._paths[0]}, and its script to {self._paths[1]}."


def _after(step: Step, request: Request) -> Step:
    """Return the step that the requested edit would lead to."""
    after = Step.after(step.table, _make_edit(step, request))
    _check_size(after)
    return after


def _make_edit(step: Step, request: Request) -> Edit:
    given, kind = (step.table, step.draft, _node(step, request)), request.get("kind")
    if kind == "split":
        return edits.split(
            *given, step.table.names[_feature(step, request)], request.get("at"), request.get("missing")
        )
    if kind == "move":
        return edits.move(*given, request.get("at"), request.get("missing"))
    if kind == "collapse":
        return edits.collapse(*given)
    if kind == "decide":
        return edits.decide(*given, request.get("prediction"))
    if kind == "grow":
        limits = {name: request[name] for name in _LIMITS if request.get(name) is not None}
        barred = [step.table.names[_feature(step, {"feature": one})] for one in request.get("barred") or ()]
        method = request.get("model")
        if method == "cart":  # a limit would otherwise ask for the greedy tree, which isn't validated
            limits["size"] = "readable"
        return edits.grow(*given, method, barred or None, **limits)
    raise ValueError(f"There is no edit {quoted(kind)}.")


def _node(step: Step, request: Request) -> int:
    return edits.check_node(step.draft, request.get("node"))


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
