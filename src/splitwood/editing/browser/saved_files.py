"""Where the page saves, and the spare copy that keeps unsaved edits however the process ends."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from splitwood.editing.history import History, Step
from splitwood.editing.saving import script_path


class SavedFiles:
    def __init__(
        self, history: History, save: Callable[[Path, Path], None], model: Path, script: Path
    ) -> None:
        self._history, self._save, self.model, self._script = history, save, model, script
        self._first = history.current
        self._saved: Step | None = None
        self._spare: Path | None = None

    @property
    def is_saved(self) -> bool:
        return self._saved is self._history.current

    def save(self) -> str:
        self._save(self.model, self._script)
        self._saved = self._history.current
        self.keep_spare()
        return self.describe()

    def keep_spare(self) -> None:
        """Write the spare copy if there is unsaved work, and otherwise remove it."""
        if self._history.current is not (self._saved or self._first):
            spare = self._spare or self._free_name()
            self._save(spare, script_path(spare, None))
            self._spare = spare
        elif self._spare:
            self._spare.unlink(missing_ok=True)
            script_path(self._spare, None).unlink(missing_ok=True)
            self._spare = None

    def describe(self) -> str:
        """Say where the work is."""
        if self._spare:
            both = f"{self._spare} and {script_path(self._spare, None)}"
            return f"The last edits weren't saved, so they are kept in {both}."
        return (
            f"Saved the model to {self.model}, and its script to {self._script}."
            if self._saved
            else "Nothing was saved."
        )

    def _free_name(self) -> Path:
        """Return a name that no earlier spare copy has."""
        names = (
            self.model.with_stem(f"{self.model.stem}_unsaved{number if number > 1 else ''}")
            for number in count(1)
        )
        return next(name for name in names if not name.exists() and not script_path(name, None).exists())
