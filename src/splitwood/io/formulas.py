"""Escapes text that a spreadsheet would run as a formula with a leading apostrophe, and undoes that."""

from typing import Any

import pyarrow.compute as pc

# Text that already has such apostrophes gets one more, so that reading it back is never in doubt.
_FORMULA = r"'*(?:[\t\r]|\s*[-=+@])"
# Numbers, and signs with nothing to work on, such as the classes + and -.
_HARMLESS = r"^([-+]?([0-9]+([.,][0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+][-+/]*)$"
# A quick way to tell that a file has nothing to restore.
PROTECTED = rb"'\s*[-=+@\t\r]"


def protect(text: Any) -> Any:
    risky = pc.and_not(
        pc.match_substring_regex(text, f"^{_FORMULA}"), pc.match_substring_regex(text, _HARMLESS)
    )
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def restore(text: Any) -> Any:
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")
