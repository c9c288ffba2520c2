"""The model file. docs/model-file.md describes the format."""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Array
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model, Target, model_of
from splitwood.model.tree import Tree
from splitwood.model.tree_arrays import ARRAYS, end_to_end, pieces, separate
from splitwood.model.validation import check_model, check_table, check_trees, require
from splitwood.output import atomic_file
from splitwood.table.schema import Column, Schema, Writing
from splitwood.threads import count_threads, map_in_threads
from splitwood.wording import printable

MAGIC = b"\x89SPLITWOOD\r\n"
VERSION = 1

_PREAMBLE = struct.Struct(f"<{len(MAGIC)}sIQ")  # magic, version, the header's length
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_MOST_NODES_FOR_ONE_THREAD = 100_000
_CLASS_TYPES = {"str", "object", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or a loaded model to one file, whole or not at all."""
    fitted = model_of(model)
    with progress.unreported():
        packed = map_in_threads(partial(_pack, fitted.trees), list(ARRAYS), _threads_for(fitted))
    header = json.dumps(_describe(fitted) | {"sizes": dict(zip(ARRAYS, map(len, packed), strict=True))})
    parts = [_PREAMBLE.pack(MAGIC, VERSION, len(header)), header.encode("ascii"), *packed]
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
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, zlib.error) as error:
        raise ValueError(f"{name} is damaged: {printable(str(error))}.") from None
    return model


def _threads_for(model: Model) -> int:
    return (
        count_threads(None)
        if sum(tree.node_count for tree in model.trees) > _MOST_NODES_FOR_ONE_THREAD
        else 1
    )


def _pack(trees: Sequence[Tree], name: str) -> bytes:
    packer = zlib.compressobj(1)
    parts = [
        packer.compress(np.ascontiguousarray(piece, ARRAYS[name]).ravel().data)
        for piece in pieces(trees, name)
    ]
    return b"".join([*parts, packer.flush()])


def _describe_ensemble(predictor: Tree | Ensemble) -> dict[str, Any] | None:
    if isinstance(predictor, Tree):
        return None
    return {
        "combine": predictor.combine,
        "weights": predictor.weights.tolist(),
        "link": predictor.link,
        "start": None if predictor.start is None else predictor.start.tolist(),
        "round_ends": None if predictor.round_ends is None else predictor.round_ends.tolist(),
    }


def _describe(model: Model) -> dict[str, Any]:
    return {
        "method": model.method,
        "criterion": model.criterion,
        "parameters": model.parameters,
        "effective_rows": model.effective_rows,
        "stops": model.trees[0].stops,
        "ensemble": _describe_ensemble(model.predictor),
        "oob_importances": None if model.oob_importances is None else model.oob_importances.tolist(),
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
    schema = Schema(columns, header["named"])
    check_table(schema, targets)
    arrays, offset = {}, 0
    for name, stored_as in ARRAYS.items():
        size = header["sizes"][name]
        require(size >= 0, "an array's size is negative")
        stored = np.frombuffer(zlib.decompress(data[offset : offset + size]), stored_as)
        arrays[name], offset = stored.astype(stored.dtype.newbyteorder("="), copy=False), offset + size
    require(offset == len(data), "its arrays don't fill it")
    width = max(1 if target.classes is None else len(target.classes) for target in targets)
    joined = end_to_end(arrays, (len(targets), width), header["stops"])
    check_trees(joined, arrays["node_count"], schema, targets)
    trees, ensemble, importances = (
        separate(joined, arrays["node_count"]),
        header["ensemble"],
        header["oob_importances"],
    )
    require(ensemble is not None or len(trees) == 1, "it doesn't say how its trees are combined")
    model = Model(
        header["method"],
        header["criterion"],
        schema,
        targets,
        trees[0]
        if ensemble is None
        else Ensemble(
            trees, ensemble["combine"], np.array(ensemble["weights"], dtype=float), ensemble["link"]
        ),
        header["parameters"],
        header["effective_rows"],
        None if importances is None else np.array(importances, dtype=float),
    )
    check_model(model)
    return model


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
