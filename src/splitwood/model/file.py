"""The model file. docs/model-file.md describes the format."""

import hashlib
import json
import math
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.data.schema import Schema
from splitwood.data.spelled_dates import USUAL_FIRST_YEAR
from splitwood.data.spelled_numbers import CLOCK_UNIT
from splitwood.data.targets import Target
from splitwood.model.additive import TermDetails
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model, Structure
from splitwood.model.header import (
    columns_from_header,
    columns_to_header,
    decision_from_header,
    decision_to_header,
    target_from_header,
    target_to_header,
)
from splitwood.model.intervals import Intervals
from splitwood.model.linear import LinearModel
from splitwood.model.packed_trees import PackedBatch, PackedTrees, in_threads, pack, unpack_version_1
from splitwood.model.provenance import Provenance
from splitwood.model.saved_scores import check_scores, scores_to_header
from splitwood.model.selecting import model_of
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree
from splitwood.model.tree_arrays import end_to_end, separate
from splitwood.model.validation import check_batch, check_model, check_table, check_trees, require
from splitwood.output import atomic_file
from splitwood.wording import printable

MAGIC = b"\x89SPLITWOOD\r\n"
VERSION = 2

_PREAMBLE = struct.Struct(f"<{len(MAGIC)}sIQ")  # magic, version, the header's length
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_ENSEMBLE_ARRAYS = {
    "weights": float,
    "start": float,
    "round_ends": int,
    "quantile_shifts": float,
    "tree_scores": np.int32,
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, whole or not at all.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to save.
    path : str or path-like
        The file to write. An existing file is replaced.

    Examples
    --------
    >>> import tempfile
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit([[1], [2]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sw.save(tree, f"{folder}/tree.splitwood")
    ...     sw.load(f"{folder}/tree.splitwood")
    <splitwood.Model: cart, classification, 2 leaves>
    """
    packed: list[bytes] = []
    header = json.dumps(_describe(model_of(model), packed))
    parts = [_PREAMBLE.pack(MAGIC, VERSION, len(header)), header.encode("ascii"), *packed]
    checksum = hashlib.sha256()
    with atomic_file(path) as stream:
        for part in parts:
            stream.write(part)
            checksum.update(part)
        stream.write(checksum.digest())


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model. Nothing in the file is run.

    Parameters
    ----------
    path : str or path-like
        A file that `save` or the command wrote.

    Returns
    -------
    Model
        It predicts, explains and exports as the estimator did.

    Raises
    ------
    ValueError
        If the file is damaged, isn't a model, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit([{"age": 20}, {"age": 60}], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sw.save(tree, f"{folder}/tree.splitwood")
    ...     model = sw.load(f"{folder}/tree.splitwood")
    >>> model.predict({"age": 55}).tolist()
    ['yes']
    """
    name = f"'{printable(os.fspath(path))}'"
    with Path(path).open("rb") as stream:
        preamble = stream.read(_PREAMBLE.size)
        if not preamble.startswith(MAGIC):
            raise ValueError(f"{name} is not a Splitwood model file, or its start is damaged.")
        rest = memoryview(stream.read())
    if len(rest) < _CHECKSUM_SIZE:
        raise ValueError(f"{name} is damaged: it is cut short.")
    _, version, header_size = _PREAMBLE.unpack(preamble)
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than this Splitwood reads ({VERSION}). "
            "Upgrade Splitwood."
        )
    body = rest[:-_CHECKSUM_SIZE]
    checksum = hashlib.sha256(preamble)
    checksum.update(body)
    if checksum.digest() != rest[-_CHECKSUM_SIZE:]:
        raise ValueError(f"{name} is damaged: its checksum doesn't match, so it was changed or cut short.")
    with _faults_of(name):
        require(version > 0, f"there is no format version {version}")
        header = json.loads(bytes(body[:header_size]))
        model, rest = _assemble(_from_version_1(header) if version == 1 else header, body[header_size:], name)
        require(len(rest) == 0, "its arrays don't fill it")
    return model


@contextmanager
def _faults_of(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{name} is damaged: its header lacks {printable(str(error))}.") from None
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, zlib.error) as error:
        raise ValueError(f"{name} is damaged: {printable(str(error))}.") from None


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    header = header | {"rows_per_copy": 1.0, "category_rows": [], "encoding": None}
    header |= {"held_out_scores": None, "forward_scores": None, "intervals": [], "glm": None}
    header |= {"edited": False, "terms": None, "decisions": [], "origin": None}
    header["permutation_importances"] = header["oob_importances"]
    lacking = {"stand_in": None, "derivation": None, "precision": None, "doubt": None}
    header["columns"] = [lacking | column for column in header["columns"]]
    for described in [*header["columns"], *header["targets"]]:
        text_format = described["writing"]
        # That release read every two-digit year from 1969, and every 59:30 as hours and minutes.
        clock = "h:mm" if text_format["unit"] == CLOCK_UNIT else None
        text_format |= {
            "first_year": USUAL_FIRST_YEAR,
            "clock": clock,
            "separator": None,
            "unquoted_gaps": [],
        }
        categories = [
            [category, category] for category in described.get("levels") or described.get("classes", ())
        ]
        text_format["aliases"] += _rightly_decoded([*categories, *text_format["aliases"]])
    if "members" in header:
        return header | {"members": [*map(_from_version_1, header["members"])]}
    return header | {
        "batches": None,
        "ensemble": header["ensemble"]
        and header["ensemble"] | {"quantile_shifts": None, "tree_scores": None},
    }


def _rightly_decoded(spellings: list[list[Any]]) -> list[list[str]]:
    """Return the true text of UTF-8 that format 1's release misread as Windows-1252, as aliases."""
    aliases = []
    for text, category in spellings:
        with suppress(UnicodeError):
            if isinstance(text, str) and not text.isascii():
                aliases.append([text.encode("cp1252").decode(), category])
    return aliases


def _describe(model: Model, packed: list[bytes]) -> dict[str, Any]:
    """Return the model's header, and append its arrays to `packed`."""
    seen, structure = model.provenance, _describe_structure(model, packed)
    return {
        "method": model.method,
        "criterion": model.criterion,
        "parameters": model.parameters,
        "effective_rows": model.effective_rows,
        "rows_per_copy": model.rows_per_copy,
        "category_rows": [[feature, rows.tolist()] for feature, rows in model.category_rows.items()],
        "permutation_importances": _listed(model.permutation_importances),
        "decision": decision_to_header(model.decision),
        "class_factors": _listed(model.class_factors),
        "weight_name": model.weight_name,
        "edited": model.is_edited,
        "origin": model.origin,
        "encoding": model.encoding,
        "held_out_scores": scores_to_header(model, model.held_out_scores),
        "forward_scores": scores_to_header(model, model.forward_scores),
        "provenance": seen and {"features": seen.features, "checksum": seen.checksum},
        "sizing_curve": _listed(model.sizing_curve),
        "named": model.schema.named,
        "columns": columns_to_header(model.schema.columns),
        "targets": [target_to_header(target) for target in model.targets],
        "glm": model.glm and model.glm.to_header(),
        "terms": model.term_details and model.term_details.to_header(),
        "intervals": [_describe_intervals(own, packed) for own in model.intervals],
    } | structure


def _describe_intervals(intervals: Intervals, packed: list[bytes]) -> dict[str, Any]:
    return {
        "output": intervals.output,
        "knots": intervals.knots.tolist(),
        "scales": intervals.scales.tolist(),
        "ratios": intervals.ratios.tolist(),
        "lower_share": intervals.lower_share,
        "never_negative": intervals.is_never_negative,
        "rows": intervals.rows,
        "by_exposure": _listed(intervals.by_exposure),
        "spread": intervals.spread and _describe(intervals.spread, packed),
    }


def _read_intervals(header: dict[str, Any], data: memoryview, name: str) -> tuple[Intervals, memoryview]:
    spread = header["spread"]
    if spread is not None:
        require(spread["intervals"] == [] and "members" not in spread, "its intervals are wrong")
        spread, data = _assemble(spread, data, name)
    knots, scales, ratios = (np.array(header[key], dtype=float) for key in ("knots", "scales", "ratios"))
    rest = (
        header["lower_share"],
        header["never_negative"],
        header["rows"],
        _array(header["by_exposure"], float),
    )
    return Intervals(header["output"], knots, scales, spread, ratios, *rest), data


def _listed(array: Array | None) -> Any:
    return None if array is None else array.tolist()


def _describe_structure(model: Model, packed: list[bytes]) -> dict[str, Any]:
    structure = model.structure
    if isinstance(structure, Stack):
        return {
            "members": [_describe(member, packed) for member in structure.members],
            "weights": _listed(structure.weights),
        }
    batches = pack(model.trees)
    packed += (array for batch in batches for array in batch.values())
    ensemble = None
    if isinstance(structure, Ensemble):
        ensemble = {"combine": structure.combine, "link": structure.link} | {
            name: _listed(getattr(structure.calibrated(), name)) for name in _ENSEMBLE_ARRAYS
        }
    return {
        "stops": model.trees[0].stops,
        "decisions": _describe_decisions(structure) if isinstance(structure, Tree) else [],
        "ensemble": ensemble,
        "batches": [{name: len(array) for name, array in batch.items()} for batch in batches],
    }


def _describe_decisions(tree: Tree) -> list[list[float]]:
    if tree.decisions is None:
        return []
    return [[leaf, float(tree.decisions[leaf])] for leaf in np.flatnonzero(tree.is_decided).tolist()]


def _with_decisions(tree: Tree, pairs: list[list[Any]]) -> Tree:
    decisions = np.full(tree.node_count, np.nan)
    for leaf, decision in pairs:
        require(type(leaf) is int and leaf >= 0 and math.isfinite(decision), "a leaf's decision is wrong")
        decisions[leaf] = decision
    return replace(tree, decisions=decisions) if pairs else tree


def _assemble(header: dict[str, Any], data: memoryview, name: str) -> tuple[Model, memoryview]:
    """Return the model, and the data that is left after its arrays. `name` is the file's."""
    columns = columns_from_header(header["columns"])
    targets = tuple(map(target_from_header, header["targets"]))
    schema = Schema(columns, header["named"], header["origin"])
    check_table(schema, targets)
    read = _read_stack if "members" in header else partial(_read_trees, schema, targets)
    structure, data = read(header, data, name)
    intervals = []
    for described in header["intervals"]:
        own, data = _read_intervals(described, data, name)
        intervals.append(own)
    model = Model(
        header["method"],
        header["criterion"],
        schema,
        targets,
        structure,
        header["parameters"],
        header["effective_rows"],
        _array(header["permutation_importances"], float),
        decision_from_header(header["decision"]),
        _array(header["class_factors"], float),
        header["weight_name"],
        None
        if (seen := header["provenance"]) is None
        else Provenance(tuple(seen["features"]), seen["checksum"]),
        _array(header["sizing_curve"], float),
        header["rows_per_copy"],
        {feature: _array(rows, int) for feature, rows in header["category_rows"]},
        header["encoding"],
        header["held_out_scores"],
        header["forward_scores"],
        tuple(intervals),
        None if header["glm"] is None else LinearModel.from_header(header["glm"], schema),
        header["edited"],
        None if header["terms"] is None else TermDetails.from_header(header["terms"], _scores_of(structure)),
    )
    check_model(model)
    check_scores(model)
    return model, data


def _scores_of(structure: Structure) -> int:
    return math.prod(structure.shape) if isinstance(structure, Ensemble) else 1


def _array(items: Any, kind: type) -> Any:
    return None if items is None else np.array(items, dtype=kind)


def _read_stack(header: dict[str, Any], data: memoryview, name: str) -> tuple[Structure, memoryview]:
    members = []
    for described in header["members"]:
        require("members" not in described, "a stack holds another")
        require(
            described["held_out_scores"] is described["forward_scores"] is None, "a stack's member has scores"
        )
        member, data = _assemble(described, data, name)
        members.append(member)
    return Stack(tuple(members), np.array(header["weights"], dtype=float)), data


def _read_trees(
    schema: Schema, targets: tuple[Target, ...], header: dict[str, Any], data: memoryview, name: str
) -> tuple[Structure, memoryview]:
    width = max(target.width for target in targets)
    ensemble, stops = header["ensemble"], header["stops"]
    count = 1 if ensemble is None else len(ensemble["weights"])
    is_sum = ensemble is not None and ensemble["combine"] == "sum"
    shape = len(targets), 1 if is_sum and ensemble["link"] == "logistic" else width
    if is_sum and ensemble["tree_scores"] is not None:
        shape = 1, 1
    predicted = () if is_sum else targets

    def checked_trees(arrays: dict[str, Array]) -> tuple[Tree, ...]:
        joined = end_to_end(arrays, shape, stops)
        check_trees(joined, arrays["node_count"], schema, predicted)
        return separate(joined, arrays["node_count"])

    def unpack() -> tuple[Tree, ...]:
        return tuple(chain(*in_threads(lambda batch: checked_trees(batch.arrays()), batches)))

    batches: list[PackedBatch] = []
    trees: Sequence[Tree]
    if header["batches"] is None:
        arrays, data = unpack_version_1(header["sizes"], data, count, shape)
        trees = checked_trees(arrays)
    else:
        for sizes in header["batches"]:
            batch, data = PackedBatch.cut(sizes, data, shape)
            batches.append(batch)
        require(0 < sum(batch.trees for batch in batches) == count, "its trees don't add up")
        if (
            ensemble is None
            or stops is not False
            or any(batch.packed["surrogate_count"] for batch in batches)
        ):
            trees = unpack()
        else:
            check = partial(check_batch, schema=schema, targets=predicted)
            trees = PackedTrees(batches, check, _faults_of(name)(unpack))
    if ensemble is None:
        require(len(trees) == 1, "it doesn't say how its trees are combined")
        return _with_decisions(trees[0], header["decisions"]), data
    require(header["decisions"] == [], "a leaf's decision is wrong")
    lists = {key: _array(ensemble[key], kind) for key, kind in _ENSEMBLE_ARRAYS.items()}
    return Ensemble(trees, ensemble["combine"], link=ensemble["link"], **lists), data
