"""Tells which library wrote a file, from its content, and words what is wrong with a damaged one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from splitwood.interop import from_lightgbm, from_xgboost
from splitwood.interop.foreign import ForeignModel, GivenCategories
from splitwood.model.file import MAGIC
from splitwood.notices import InputError
from splitwood.wording import printable

_PICKLE = (
    "a pickle or an archive, which is never opened, since that could run its code. If you trust it, load it "
    "in Python and pass the model itself to splitwood.import_model"
)
_XGBOOST_BINARY = "in XGBoost's binary format. Load it there, and save it with save_model('model.json')"
_XGBOOST_DUMP = "XGBoost's dump, which lacks the objective and the intercept. Use save_model('model.json')"
# What a file is, by how it starts.
_OTHER_FILES = {
    (MAGIC,): "a Splitwood model already",
    (
        b"\x80",
        b"x\x01",
        b"x^",
        b"x\x9c",
        b"x\xda",
        b"\x1f\x8b",
        b"PK",
        b"BZh",
        b"\xfd7zXZ",
        b"ccopy_reg",
    ): _PICKLE,
    (b"{L", b"{i", b"{U", b"binf"): _XGBOOST_BINARY,
    (b"booster[0]",): _XGBOOST_DUMP,
    (b"CBM1",): "a CatBoost model, which Splitwood can't import",
}


def read_file(content: bytes, called: str, categories: GivenCategories) -> ForeignModel:
    """Return the model in a file, which messages call `called`."""
    what = next((text for starts, text in _OTHER_FILES.items() if content.startswith(starts)), None)
    start = content[:100].removeprefix(b"\xef\xbb\xbf").lstrip()
    if what is None and start.startswith(b"tree") and b"\nversion=" in start:
        return from_lightgbm.read_text(content.decode("utf-8-sig"), categories)
    if what is None and start.startswith((b"{", b"[")):
        saved = json.loads(content)
        if isinstance(saved, list):
            what = _XGBOOST_DUMP if b'"nodeid"' in start else None
        elif "learner" in saved:
            return from_xgboost.read_json(saved, categories)
        elif "tree_info" in saved:
            return from_lightgbm.read_json(saved, categories)
    what = what or "neither LightGBM's text or JSON nor XGBoost's JSON, or its start is damaged"
    raise InputError("cannot_import", f"{called} is {what}.")


@contextmanager
def faults_of(called: str) -> Iterator[None]:
    """Turn whatever a malformed model raises into one ValueError that names it."""
    try:
        with np.errstate(all="ignore"):  # the checks refuse what isn't finite
            yield
    except InputError:
        raise
    except KeyError as error:
        raise ValueError(f"{called} is damaged: it lacks {printable(str(error))}.") from None
    except RecursionError:
        raise ValueError(f"{called} is nested too deeply to read.") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(f"{called} is damaged: {printable(str(error)[:200])}.") from None
