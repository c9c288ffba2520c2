"""Finds the column that identifies an entity, such as a customer or a patient, that has several rows."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Integers
from splitwood.data.categories import category_text
from splitwood.data.groups import cell_groups
from splitwood.data.source import cells_of
from splitwood.io.grid import Grid, is_blank
from splitwood.io.keys import group_keys
from splitwood.io.names import (
    EMAIL,
    UUID,
    has_id_word,
    is_bare_entity,
    is_named_like_entity,
    is_named_like_place,
)

_CODE = re.compile(r"([A-Za-z]+)[-_ ]?\d{3,}")
_UUID, _EMAIL = re.compile(UUID), re.compile(EMAIL)
_MEASURE = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*$|\d{1,4}[-/.]\d{1,2}[-/.]\d{2}(\d\d)?\b")
_ROUND_NUMBER = re.compile(r"\D?[\d,.]*0")
_ROWS_LOOKED_AT, _COLUMNS_LOOKED_AT = 200, 40
# With fewer values it is more likely a region or a product, which a model may well learn from.
_FEWEST_ENTITIES = 20
# The same for a product or a diagnosis, unless the name or the other columns say that it is an entity.
_FEWEST_PLAIN_IDS = 100


class IdCandidate(NamedTuple):
    """A column that may identify entities, and the evidence that it does."""

    name: str
    is_entity_name: bool  # it has a name such as `patient`
    is_id: bool  # by its name, or because it holds UUIDs or email addresses
    is_set_aside: bool  # as an id, so that holding its groups out costs no predictor
    is_code: bool  # it holds codes like C00123 or is called `hhid` or `name`, as a place or product may


class GroupSample(NamedTuple):
    """All the rows of a share of one column's values. Unlike an excerpt, it shows how often they repeat."""

    grid: Grid
    share: float


def groups_in(grid: Grid, name: str) -> Integers:
    return cell_groups(group_keys(grid[name]))


def find_candidates(
    grid: Grid, names: Collection[str], set_aside_as_ids: Collection[str]
) -> list[IdCandidate]:
    candidates = []
    for name in names:
        held = grid.tagged(name).type
        if pa.types.is_nested(held) or pa.types.is_temporal(held) or is_named_like_place(name):
            continue
        cells = grid[name][:_ROWS_LOOKED_AT].to_pylist()
        texts = [text.strip() for text in map(category_text, cells) if text]
        candidate = IdCandidate(
            name,
            is_named_like_entity(name),
            has_id_word(name) or _all_match(_UUID, texts) or _all_match(_EMAIL, texts),
            name in set_aside_as_ids,
            name.lower().endswith("id") or name.lower() == "name" or _are_codes(texts),
        )
        if not (any(candidate[1:]) or name == grid.names[0]):
            continue
        if not any(map(_MEASURE.match, texts)) and not (is_bare_entity(name) and _are_amounts(texts)):
            candidates.append(candidate)
    return candidates


def _all_match(pattern: re.Pattern[str], texts: list[str]) -> bool:
    return bool(texts) and all(map(pattern.fullmatch, texts))


def _are_codes(texts: list[str]) -> bool:
    """Return whether the texts are like C00123, with one prefix throughout."""
    return _all_match(_CODE, texts) and len({_CODE.sub(r"\1", text).upper() for text in texts}) == 1


def _are_amounts(texts: list[str]) -> bool:
    """Return whether most texts are round numbers, which only one id in ten would be."""
    distinct = set(texts)
    rounded = [*filter(_ROUND_NUMBER.fullmatch, distinct)]
    return len(rounded) >= max(5, 0.7 * len(distinct))


def repeats(candidate: IdCandidate, groups: Integers) -> bool:
    """Return whether rows share ids often enough to matter. Names, unlike ids, repeat a little by chance."""
    is_sure = candidate.is_entity_name or candidate.is_id or candidate.is_code
    return bool(groups.max(initial=-1) + 1 <= len(groups) * (0.98 if is_sure else 0.9))


def find_entity(
    grid: Grid,
    candidates: list[IdCandidate],
    target: str,
    others: Collection[str],
    samples: Mapping[str, GroupSample],
) -> tuple[str, Integers] | None:
    """Return the candidate that is a repeating id, and its groups. One with a sample is tested on that.

    Of several, the one with the most values is the easiest to memorise. But if its groups nest within those
    of a named entity, as loans do within customers, that entity is taken.
    """
    found, counts = {}, {}
    for candidate in candidates:
        name = candidate.name
        rows, share = samples.get(name, (grid, 1))
        if not rows.rows or not repeats(candidate, groups := groups_in(rows, name)):
            continue
        count = len(np.unique(groups[~is_blank(rows[name])])) / share
        if count >= _FEWEST_ENTITIES and _is_entity(candidate, count, rows, groups, target, others):
            found[name], counts[name] = (rows, groups), count
    if not found:
        return None
    best, *coarser = sorted(found, key=lambda name: -counts[name])
    for name in filter(is_named_like_entity, coarser):
        rows, groups = found[best]
        if _is_constant_within(groups, groups_in(rows, name)):
            best = name
    return best, groups_in(grid, best) if best in samples else found[best][1]


def _is_entity(
    candidate: IdCandidate, count: float, grid: Grid, groups: Integers, target: str, others: Collection[str]
) -> bool:
    """Return whether the groups are entities rather than, say, places.

    A place has attributes too, such as its latitude. But its rows differ in their outcomes and in most other
    columns, whereas a customer's rows are much alike.
    """
    is_many, is_id = count >= _FEWEST_PLAIN_IDS, candidate.is_id or candidate.is_set_aside
    if candidate.is_entity_name or (is_id and is_many):
        return True
    has_one_outcome = _is_constant_within(groups, cell_groups(cells_of(grid[target])))
    if candidate.is_code and is_many and has_one_outcome:
        return True
    if not (is_id or candidate.is_code or has_one_outcome):
        return False
    names = [name for name in others if name != candidate.name and not pa.types.is_nested(grid[name].type)]
    columns = [cell_groups(cells_of(grid[name])) for name in names[:_COLUMNS_LOOKED_AT]]
    columns = [codes for codes in columns if codes.any()]
    attributes = [codes for codes in columns if _is_constant_within(groups, codes)]
    # A model can tell groups apart by two attributes that differ between most, such as income and birthday.
    if sum(codes.max() > groups.max() / 2 for codes in attributes) < 2:
        return False
    if is_id or candidate.is_code:
        return is_id or has_one_outcome or len(attributes) > len(columns) / 2
    return len(attributes) < len(columns)  # else the rows are copies, in which any measure repeats


def _is_constant_within(fine: Integers, coarse: Integers) -> bool:
    """Return whether rows that share a code in `fine` nearly always share one in `coarse`.

    It doesn't count if that is only because most rows share one, as with a rare event.
    """
    last = np.zeros(fine.max() + 1, dtype=coarse.dtype)
    last[fine] = coarse
    by_chance = 1 - ((np.bincount(coarse) / len(coarse)) ** 2).sum()
    return bool((last[fine] != coarse).sum() <= min(0.05, by_chance / 5) * (len(fine) - len(last)))
