"""The held-out scores in a model file."""

import copy
import hashlib
import json
import struct
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS, orders

FITS = {
    "numbers": lambda: sw.fit(PENGUINS, "body_mass_g", max_depth=2),
    "classes": lambda: sw.fit(PENGUINS, "species", "boosting", n_estimators=3),
    "threshold": lambda: sw.fit(orders(), "late", threshold=0.3),
    "costs": lambda: sw.fit(orders(), "late", "forest", n_estimators=5, costs=[[0, 1], [5, 0]]),
    "booleans": lambda: sw.fit(orders().assign(late=lambda X: X.late == "yes"), "late"),
}


def header_of(path):
    data = path.read_bytes()
    (size,) = struct.unpack("<Q", data[16:24])
    return json.loads(data[24 : 24 + size], parse_constant=pytest.fail), data[:16], data[24 + size : -32]


def edited(path, scores, key="held_out_scores"):
    """Return a copy of the file with other scores, under a right checksum."""
    header, start, arrays = header_of(path)
    text = json.dumps(header | {key: scores}).encode()
    data = start + struct.pack("<Q", len(text)) + text + arrays
    (changed := path.with_name("edited")).write_bytes(data + hashlib.sha256(data).digest())
    return changed


def places_in(value, trail=()):
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    for key, inner in items:
        yield *trail, key
        yield from places_in(inner, (*trail, key))


@pytest.mark.parametrize("kind", FITS)
def test_scores_come_back_and_the_file_is_always_the_same(kind, tmp_path):
    result, (first, second, third) = FITS[kind](), (tmp_path / name for name in "abc")
    sw.save(result.model, first)
    sw.save(FITS[kind]().model, second)
    sw.save(sw.load(first), third)
    assert sw.load(first).held_out_scores == header_of(first)[0]["held_out_scores"] == result.scores
    assert first.read_bytes() == second.read_bytes() == third.read_bytes()


@pytest.mark.parametrize("kind", ["numbers", "threshold", "costs"])
def test_any_wrong_value_is_refused(kind, tmp_path):
    result = FITS[kind]()
    sw.save(result.model, path := tmp_path / "m")
    damaged = [[], "<b>", 1, {}, result.scores | {"more": 1}, result.scores | {"rows": 0}]
    for *trail, key in places_in(result.scores):
        for wrong in "\x1b[2J" if key == "method" else "<b>", [[]], float("nan"), 10**400, ...:
            holder = scores = copy.deepcopy(result.scores)
            for step in trail:
                holder = holder[step]
            if wrong is not ...:
                holder[key] = wrong
            elif trail or key not in ("event", "threshold", "cost"):
                del holder[key]
            else:
                continue
            damaged.append(scores)
    for scores in damaged:
        with pytest.raises(ValueError, match="damaged: its held-out scores are wrong"):
            sw.load(edited(path, scores))


def test_scores_forward_in_time_are_checked_too(tmp_path):
    result = FITS["numbers"]()
    forward = result.scores | {"time": "day"}
    sw.save(replace(result.model, forward_scores=forward), path := tmp_path / "m")
    assert sw.load(path).forward_scores == forward
    for wrong in result.scores, forward | {"time": 1}, forward | {"mae": -1}:
        with pytest.raises(ValueError, match="damaged: its scores forward in time are wrong"):
            sw.load(edited(path, wrong, "forward_scores"))


def test_a_column_s_name_in_the_scores_stays_text(tmp_path):
    result = FITS["numbers"]()
    sw.save(result.model, path := tmp_path / "m")
    model = sw.load(edited(path, result.scores | {"method": "grouped by <img src=x>"}))
    assert "<img" not in sw.export_html(model)


def test_a_class_of_the_test_table_alone_is_not_saved(tmp_path):
    train = pd.DataFrame({"x": np.arange(60), "y": np.repeat(["cold", "flu", "gout"], 20)})
    sw.save(
        sw.fit(train, "y", test=train.assign(y=["kuru"] * 40 + ["flu"] * 20)).model, path := tmp_path / "m"
    )
    assert b"kuru" not in path.read_bytes()
    assert sw.load(path).held_out_scores["classes"][-1]["support"] == 40


def test_scores_that_overflowed_are_not_saved(tmp_path):
    result = FITS["numbers"]()
    sw.save(replace(result.model, held_out_scores=result.scores | {"rmse": np.inf}), tmp_path / "m")
    assert sw.load(tmp_path / "m").held_out_scores is None


@pytest.mark.parametrize("method", ["forest", "boosting", "stacking"])
def test_the_parts_of_an_ensemble_inherit_nothing(method):
    model = sw.fit(orders(60), "late", method).model
    assert model.held_out_scores is not None
    assert model.permutation_importances is not None
    for part in *model.estimators_, *getattr(model.structure, "members", ()):
        assert part.held_out_scores is part.permutation_importances is None


def test_a_changed_model_loses_its_scores():
    model = sw.fit(orders(), "late", prune=None).model
    assert sw.with_decision(model, threshold=0.1).held_out_scores is None
    assert sw.prune(model, "cost_complexity", max_leaf_nodes=2).held_out_scores is None
