"""The model file. docs/model-file.md describes the format."""

import hashlib
import json
import os
import struct
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.model.fitted import Model, Target, model_of
from splitwood.model.splits import Splits, Surrogates
from splitwood.model.tree import Tree
from splitwood.model.validation import check_model, require
from splitwood.output import atomic_file
from splitwood.table.schema import Column, Schema, Writing
from splitwood.wording import printable

MAGIC = b"\x89SPLITWOOD\r\n"
VERSION = 1

_PREAMBLE = struct.Struct(f"<{len(MAGIC)}sIQ")  # magic, version, the header's length
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_SPLIT_ARRAYS = {
    "threshold": "<f8",
    "keys": "<f8",
    "child_count": "<i4",
    "feature": "<i4",
    "gap_branch": "<i4",
    "key_count": "<i4",
    "key_branches": "<i4",
}
_TREE_ARRAYS = _SPLIT_ARRAYS | {
    "n_node_samples": "<i4",
    "weighted_n_node_samples": "<f8",
    "impurity": "<f8",
    "observed": "<f8",
    "value": "<f8",
}
_SURROGATE_ARRAYS = _SPLIT_ARRAYS | {"count": "<i4", "agreement": "<f8"}
_ARRAYS = _TREE_ARRAYS | {f"surrogate_{name}": stored_as for name, stored_as in _SURROGATE_ARRAYS.items()}
_CLASS_TYPES = {"str", "object", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or a loaded model to one file, whole or not at all."""
    fitted = model_of(model)
    arrays = {name: getattr(fitted.tree_, name, np.empty(0)) for name in _ARRAYS}
    if surrogates := fitted.tree_.surrogates:
        fields = surrogates.splits.split_fields() | {
            "count": surrogates.count,
            "agreement": surrogates.agreement,
        }
        arrays |= {f"surrogate_{name}": array for name, array in fields.items()}
    if fitted.tree_.value is fitted.tree_.observed:
        arrays["value"] = np.empty(0)
    header = json.dumps(_describe(fitted) | {"sizes": {name: array.size for name, array in arrays.items()}})
    parts: list[Any] = [_PREAMBLE.pack(MAGIC, VERSION, len(header)), header.encode("ascii")]
    parts += [np.ascontiguousarray(array, _ARRAYS[name]).ravel() for name, array in arrays.items()]
    checksum = hashlib.sha256()
    with atomic_file(path) as stream:
        for part in parts:
            stream.write(part)
            checksum.update(part)
        stream.write(checksum.digest())


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model. Nothing in the file is run; a damaged, foreign or newer one raises ValueError."""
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
    body, checksum = rest[:-_CHECKSUM_SIZE], hashlib.sha256(preamble)
    checksum.update(body)
    if checksum.digest() != rest[-_CHECKSUM_SIZE:]:
        raise ValueError(f"{name} is damaged: its checksum doesn't match, so it was changed or cut short.")
    try:
        require(version == VERSION, f"there is no format version {version}")
        model = _assemble(json.loads(bytes(body[:header_size])), body[header_size:])
        check_model(model)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged: {printable(str(error))}.") from None
    return model


def _describe(model: Model) -> dict[str, Any]:
    return {
        "method": model.method,
        "criterion": model.criterion,
        "parameters": model.parameters,
        "effective_rows": model.effective_rows,
        "stops": model.tree_.stops,
        "named": model.schema.named,
        "columns": [asdict(column) for column in model.schema.columns],
        "targets": [_describe_target(target) for target in model.targets],
    }


def _describe_target(target: Target) -> dict[str, Any]:
    if target.classes is None:
        return {"name": target.name, "writing": asdict(target.writing)}
    held = "str" if target.classes.dtype.kind == "U" else target.classes.dtype.name
    return {
        "name": target.name,
        "writing": asdict(target.writing),
        "classes": target.classes.tolist(),
        "class_type": held,
    }


def _assemble(header: dict[str, Any], data: memoryview) -> Model:
    columns = tuple(map(_read_column, header["columns"]))
    targets = tuple(
        Target(target["name"], _read_classes(target), _read_writing(target["writing"]))
        for target in header["targets"]
    )
    arrays, offset = {}, 0
    for name, stored_as in _ARRAYS.items():
        size = header["sizes"][name]
        require(size >= 0, "an array's size is negative")
        stored = np.frombuffer(data, stored_as, size, offset)
        arrays[name], offset = stored.astype(stored.dtype.newbyteorder("=")), offset + stored.nbytes
    require(offset == len(data), "its arrays don't fill it")
    width = max(1 if target.classes is None else len(target.classes) for target in targets)
    shape = len(arrays["child_count"]), len(targets), width
    arrays["observed"] = arrays["observed"].reshape(shape)
    arrays["value"] = arrays["value"].reshape(shape) if arrays["value"].size else arrays["observed"]
    stand_ins = {name: arrays.pop(f"surrogate_{name}") for name in _SURROGATE_ARRAYS}
    count, agreement = stand_ins.pop("count"), stand_ins.pop("agreement")
    surrogates = Surrogates(count, Splits(**stand_ins), agreement) if len(count) else None
    tree = Tree(**arrays, surrogates=surrogates, stops=header["stops"])
    return Model(
        header["method"],
        header["criterion"],
        Schema(columns, header["named"]),
        targets,
        tree,
        header["parameters"],
        header["effective_rows"],
    )


def _read_column(fields: dict[str, Any]) -> Column:
    return replace(Column(**fields), levels=tuple(fields["levels"]), writing=_read_writing(fields["writing"]))


def _read_writing(fields: dict[str, Any]) -> Writing:
    aliases = tuple((text, level) for text, level in fields["aliases"])
    return replace(Writing(**fields), gaps=tuple(fields["gaps"]), aliases=aliases)


def _read_classes(target: dict[str, Any]) -> Array | None:
    if "classes" not in target:
        return None
    labels, held = target["classes"], target["class_type"]
    expected = str if held in ("str", "object") else (int, float)
    require(
        held in _CLASS_TYPES and all(isinstance(label, expected) for label in labels),
        "a class's type is wrong",
    )
    return np.array(labels, dtype=held)
