"""What the readers of a cell's text have in common.

This module, `spelled_numbers` and `spelled_dates` use only the standard library, because an exported Python
module carries their code.
"""

TRUTH_DIGITS = {"false": "0", "true": "1"}
SPREADSHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#NV", "#WERT!", "#VALEUR!", "#N/D", "#¡VALOR!", "#¡DIV/0!"),
)
# What programs write for a missing value. Among text, these are missing unless training had them as
# categories. Letter case matters, since Na is sodium and Nan is a name.
MISSING_WORDS = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")
# Among numbers and dates, these are missing in any letter case.
MISSING_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"),
    *("?", "-", "--", "–", "—", ".", *(error.lower() for error in SPREADSHEET_ERRORS)),
)


class Unreadable(ValueError):
    """A cell can't be read. `fault` ends a sentence about the cell, and `remedy` says what would settle it.

    Each part of the remedy is text, or an option to name as a pair of its keyword and value.
    """

    def __init__(self, fault: str, *remedy: str | tuple[str, object]) -> None:
        super().__init__(fault, *remedy)
        self.fault, self.remedy = fault, remedy


MEND_OR_DECLARE = ("Mend it, or pass ", ("missing_values", [...]), " if it means a missing value.")


def missing_words(missing: tuple[str, ...]) -> tuple[str, ...]:
    """Return the lower-case words that mean a missing number or date, with the user's own `missing`."""
    return (*MISSING_SPELLINGS, *(word.strip().lower() for word in missing)) if missing else MISSING_SPELLINGS


def is_missing_text(text: str, missing: tuple[str, ...] = ()) -> bool:
    return text.strip().lower() in missing_words(missing)
