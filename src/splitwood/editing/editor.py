"""`TreeEditor`: the public face of the edits."""

import os
from collections.abc import Mapping
from copy import deepcopy
from html import escape
from pathlib import Path
from typing import Any, Literal, Self

from splitwood.draw.svg import export_svg
from splitwood.editing import diagnostics, edits
from splitwood.editing.browser import require_flask
from splitwood.editing.browser.page import Page
from splitwood.editing.browser.saved_files import SavedFiles
from splitwood.editing.diagnostics import Recurrence
from splitwood.editing.files import read_for_editing
from splitwood.editing.first_draft import first_draft
from splitwood.editing.hand_splits import SplitArguments
from splitwood.editing.history import History, Step
from splitwood.editing.reading import GivenRows, make_table
from splitwood.editing.saving import AnyPath, check_destinations, save_with_script, script_path
from splitwood.editing.script import Opening, checksum_of, write_script
from splitwood.evaluation.scores import Scores
from splitwood.explain.split_diagnostics import ColumnSplit
from splitwood.explain.text import export_text
from splitwood.model.file import load, save
from splitwood.model.fitted import Model
from splitwood.model.selecting import single_tree_of
from splitwood.notices import Notice, ignore, warn_of
from splitwood.records import Records
from splitwood.wording import quoted

_LEAVES_SHOWN = 64


class TreeEditor:
    """Build or change a single tree by hand. docs/editing.md works through an example.

    After each edit the tree is recounted, and `model` is an ordinary model. An edit that is refused changes
    nothing. Nodes are numbered as in `model`, so an edit can renumber those after it.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        The training table, with numbers, text, categories, dates and missing values as they are.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        The target, with no missing values.
    start : fitted single-tree estimator or Model, default=None
        The tree to start from, which is left as it was. Its copy is recounted on `X`, and only its columns
        can be split on. None starts from a bare root.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights.
    X_val : table, default=None
        Rows on which to score each edit. Since they then guide the edits, their scores are optimistic.
    y_val : array-like, default=None
        Their target.
    task : {"classification", "regression"}, default=None
        None takes the start's, or infers it: text, or up to ten whole numbers that repeat, are classes.
    groups : array-like of shape (n_rows,), default=None
        A label for each row. Rows with one label stay together in `grow`'s folds and in resamples.
    exposure : array-like of shape (n_rows,), default=None
        Each row's time or size at risk. `y` then holds totals, and the tree predicts their rate.
    sample_weight_val, exposure_val : array-like, default=None
        The same for `X_val`.
    **settings : dict
        Those of the CART estimators that hold for a whole tree: `positive`, `threshold`, `costs`, `n_jobs`
        and `random_state`; and without a start also `criterion`, `class_weight`, `monotonic_cst`,
        `weight_type`, `categorical_features` and `missing_values`.

    Attributes
    ----------
    model : Model
        The tree so far.
    history : Records of dict
        The start and each edit since, with its `leaves`. Given `X_val`, also the name of the main `score`,
        its value in `validation`, the `change` that the edit made, and what it was `scored_on`.
    scores : dict
        The tree's scores in `training` and in `validation`, as `evaluate` gives them. The latter may be None.
    notes : list of Notice
        What you should know about how the table was read.

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv")
    >>> y = X.pop("species")
    >>> editor = sw.TreeEditor(X, y).split(0, "island", at=["Biscoe"])
    >>> editor.split(1, "flipper_length_mm", at=205).grow(2, max_leaf_nodes=2, drop="year").model
    <splitwood.Model: cart, classification, 4 leaves>
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        start: Any = None,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        *,
        task: str | None = None,
        groups: Any = None,
        exposure: Any = None,
        sample_weight_val: Any = None,
        exposure_val: Any = None,
        **settings: Any,
    ) -> None:
        self.notes = list[Notice]()
        validation = GivenRows(X_val, y_val, sample_weight_val, exposure_val)
        table = make_table(
            GivenRows(X, y, sample_weight, exposure, groups),
            validation if any(one is not None for one in validation) else None,
            None if start is None else single_tree_of(start, "Editing"),
            task,
            settings,
            self.notes.append,
        )
        given = {"start": start, "sample_weight": sample_weight, "groups": groups, "exposure": exposure}
        self._opening = Opening(deepcopy(settings), [name for name in given if given[name] is not None])
        self._history = History(Step(table, first_draft(table, self.notes.append)))
        warn_of(notice for notice in self.notes if notice.kind != "task")

    @classmethod
    def from_table(
        cls, data: Any, target: str, start: Any = None, hold_out: bool = True, **options: Any
    ) -> Self:
        """Make an editor for a file or a frame, as `splitwood edit` does.

        The table is read as `fit` reads it, and what you should know of that is in `notes`.

        Parameters
        ----------
        data : str, path or frame
            A file, a folder or a pattern of files, or a pandas, Polars or Arrow frame.
        target : str
            The column to predict.
        start : str, path, fitted estimator or Model, default=None
            The tree to start from, or its file.
        hold_out : bool, default=True
            Whether to keep a fifth of the rows for validation, unless there is a `test` table.
        **options : dict
            The options of `fit` for reading a table, for its columns' roles and for decisions; `test`, a
            table to validate on; and the editor's own settings.

        Returns
        -------
        TreeEditor
            Its `script()` is a program that takes the next table's path.

        Examples
        --------
        >>> import splitwood as sw
        >>> editor = sw.TreeEditor.from_table("examples/penguins.csv", "species").grow(0)
        >>> editor.history[-1]["validation"] > 0.9
        True
        """
        editor = cls.__new__(cls)
        editor.notes, listener = [], options.pop("notify", None) or ignore

        def notify(notice: Notice) -> None:
            editor.notes.append(notice)
            listener(notice)

        keywords = {name: value for name, value in options.items() if _is_given(value) and name != "test"}
        start_file = Path(start).resolve() if isinstance(start, str | os.PathLike) else None
        holds_out = hold_out and options.get("test") is None
        editor._opening = Opening(deepcopy(keywords), (), str(target), start_file, holds_out)
        tree = None if start is None else single_tree_of(load(start) if start_file else start, "Editing")
        table = read_for_editing(data, target, tree, hold_out, options, notify)
        editor._history = History(Step(table, first_draft(table, notify)))
        return editor

    @property
    def _step(self) -> Step:
        return self._history.current

    def _add(self, step: Step) -> Self:
        assert step.edit is not None
        warn_of(step.edit.notices, depth=2)  # first, so that a warning that is raised changes nothing
        self._history.add(step)
        return self

    @property
    def model(self) -> Model:
        return self._step.model

    @property
    def history(self) -> Records[dict[str, Any]]:
        return Records(self._history.records())

    @property
    def scores(self) -> dict[str, Scores | None]:
        step = self._step
        return {"training": step.training_scores, "validation": step.validation_scores}

    def split(
        self,
        node: int,
        column: Any,
        at: Any = None,
        *,
        missing: int | str | None = None,
        others: int | str | None = None,
        shrinkage: float = 0,
    ) -> Self:
        """Split a node on a column. Whatever was beneath the node is replaced; `move` keeps it.

        Parameters
        ----------
        node : int
            The node's number.
        column : str or int
            The column's name or position.
        at : threshold, list of thresholds, or groups of categories, default=None
            None takes the best split. A value up to and including a threshold takes the branch before it.
            A date is like "2024-01-31", and an ordered column's threshold is a category. Groups are a list of
            lists, or one list. `[]` asks "is it missing?".
        missing : int or "own", default=None
            The branch for missing values, from 0, or "own" for one of their own. None takes the best.
        others : int or "largest", default=None
            The branch for the categories that no group lists, new ones too. None gives them a last branch if
            the node has any, and else the largest. Given this, a group may name one that the table lacks.
        shrinkage : float, default=0
            Pulls the branches' predictions toward the node's, as a validated tree's smoothing does.

        Returns
        -------
        TreeEditor
            This editor.
        """
        return self._add(
            edits.split(self._step, node, column, SplitArguments(at, missing, others), shrinkage)
        )

    def move(
        self, node: int, at: Any = None, *, missing: int | str | None = None, others: int | str | None = None
    ) -> Self:
        """Move a split's thresholds or regroup its categories, and keep what is beneath its branches.

        A branch further down that is left without rows is removed, with a warning.

        Parameters
        ----------
        node : int
            The number of a node that has a split.
        at : threshold, list of thresholds, or groups of categories, default=None
            As for `split`. It must give as many branches as there are.
        missing : int or "own", default=None
            As for `split`, but None keeps their branch.
        others : int or "largest", default=None
            Likewise.

        Returns
        -------
        TreeEditor
            This editor.
        """
        return self._add(edits.move(self._step, node, SplitArguments(at, missing, others)))

    def collapse(self, node: int) -> Self:
        """Make a node a leaf, which predicts from its rows.

        Parameters
        ----------
        node : int
            The node's number.

        Returns
        -------
        TreeEditor
            This editor.
        """
        return self._add(edits.collapse(self._step, node))

    def grow(self, node: int, model: str | None = None, *, drop: Any = None, **limits: Any) -> Self:
        """Grow a subtree on a node's rows, in place of whatever is beneath it.

        Parameters
        ----------
        node : int
            The node's number.
        model : {"cart", "id3", "c45", "chaid", "lookahead"}, default=None
            The method. None is the start's, or CART.
        drop : str or list of str, default=None
            The columns that the subtree may not test.
        **limits : dict
            The method's settings, such as `max_leaf_nodes=4`, which apply to the subtree alone. As in `fit`,
            CART's is validated and has round thresholds unless it is given a size.

        Returns
        -------
        TreeEditor
            This editor.
        """
        return self._add(edits.grow(self._step, node, model, drop, **limits))

    def decide(self, node: int, prediction: Any) -> Self:
        """Set what a leaf predicts, whatever its rows say. Its counts and probabilities stay as they are.

        Parameters
        ----------
        node : int
            The leaf's number.
        prediction : class label, float or None
            The class or the number. None leaves it to the rows again.

        Returns
        -------
        TreeEditor
            This editor.
        """
        return self._add(edits.decide(self._step, node, prediction))

    def undo(self) -> Self:
        """Take back the last edit.

        Returns
        -------
        TreeEditor
            This editor.
        """
        self._history.undo()
        return self

    def redo(self) -> Self:
        """Make the last edit that was undone again.

        Returns
        -------
        TreeEditor
            This editor.
        """
        self._history.redo()
        return self

    def node_at(self, *branches: int) -> int:
        """Find a node by the way to it, which edits elsewhere don't change as they do its number.

        Parameters
        ----------
        *branches : int
            The branch at each split from the root down, from 0, as they were when the node was made.

        Returns
        -------
        int
            The node's number now.
        """
        if branches not in self._step.draft.paths:
            raise ValueError(
                f"No node is at the branches {branches}: it wasn't made, or no row of this table reaches it."
            )
        return self._step.draft.paths.index(branches)

    def expect(self, kinds: Mapping[str, str] | None = None, start: str | None = None) -> Self:
        """Check that a script's edits will mean here what they meant where they were made.

        Parameters
        ----------
        kinds : dict, default=None
            The kind that each of some columns must have: "number", "date", "ordered" or "category".
        start : str, default=None
            The checksum that the starting tree's splits must have.

        Returns
        -------
        TreeEditor
            This editor.
        """
        table = self._step.table
        for name, kind in (kinds or {}).items():
            if (found := table.data.schema.columns[table.find_feature(name)].kind) != kind:
                raise ValueError(
                    f"{quoted(name)} was of the kind {kind!r} for these edits, and is now {found!r}."
                )
        if start is not None and (table.start is None or checksum_of(table.start) != start):
            raise ValueError("The starting tree isn't the one that these edits were made on.")
        return self

    def candidates(self, node: int) -> Records[ColumnSplit]:
        """List every column's best split of a node, from the best.

        Parameters
        ----------
        node : int
            The node's number.

        Returns
        -------
        Records of ColumnSplit
            The node's `split_table`.
        """
        return diagnostics.candidates(self._step, node)

    def recurrence(self, node: int) -> Records[Recurrence]:
        """Find how often each column has a node's best split, in bootstrap samples of its rows.

        Parameters
        ----------
        node : int
            The node's number.

        Returns
        -------
        Records of Recurrence
            Each column that ever wins, with its `share` of the `resamples`, and `low` and `high` thresholds.
        """
        return diagnostics.recurrence(self._step, node)

    def script(self) -> str:
        """Write Python that repeats the edits on another table.

        `grow` and a best split are chosen afresh there, unless a later edit was made within them.

        Returns
        -------
        str
            It expects `X` and `y`, and any `start`, `sample_weight`, `groups` or `exposure`, and makes
            `editor` and `model`. After `from_table` it is a program instead; run it with `--help`.
        """
        return write_script(self._opening, self._history.edits, self._step.table)

    def save(self, path: AnyPath, script: AnyPath | Literal[False] | None = None) -> None:
        """Write the model and the script, each whole or not at all. Neither replaces a file of another kind.

        Parameters
        ----------
        path : str or path-like
            The model's file.
        script : str, path-like or False, default=None
            The script's. None is `policy_edits.py` for a model in `policy.splitwood`, and False writes none.
        """
        own = None if script is False else script_path(path, script)
        check_destinations(Path(path), own, self._opening.start_file)
        if own is None:
            save(self.model, path)
        else:
            text = write_script(self._opening, self._history.edits, self._step.table, own.resolve().parent)
            save_with_script(self.model, Path(path), text, own)

    def serve(
        self,
        path: AnyPath,
        script: AnyPath | None = None,
        *,
        port: int = 0,
        open_browser: bool = True,
    ) -> None:
        """Edit in a browser until Ctrl-C. This needs the `edit` extra.

        It prints the page's address, which works only on this machine and holds the key to the page.

        Parameters
        ----------
        path, script : str or path-like
            Where the page's Save button writes, as for `save`.
        port : int, default=0
            The port on 127.0.0.1. 0 takes a free one.
        open_browser : bool, default=True
            Whether to open the page.
        """
        require_flask()
        from splitwood.editing.browser.server import serve

        serve(self._page(path, script), port, open_browser)

    def _page(self, path: AnyPath, script: AnyPath | None) -> Page:
        paths = Path(path), script_path(path, script)
        check_destinations(*paths, self._opening.start_file)
        return Page(self._history, SavedFiles(self._history, self.save, *paths), self.notes)

    def __repr__(self) -> str:
        text = export_text(self.model, max_leaves=_LEAVES_SHOWN, node_numbers=True)
        return "\n".join([text, *self._history.summary()])

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Show the tree with its nodes' numbers in a notebook, and what the last edit did."""
        picture = export_svg(self.model, max_leaves=_LEAVES_SHOWN, node_numbers=True)
        lines = "<br>".join(map(escape, self._history.summary()))
        markup = (
            f'<div class="tex2jax_ignore mathjax_ignore" style="overflow:auto">{picture}<p>{lines}</p></div>'
        )
        return {"text/plain": repr(self), "text/html": markup}


def _is_given(option: Any) -> bool:
    return (
        option is not None and option is not False and not (isinstance(option, tuple | dict) and not option)
    )
