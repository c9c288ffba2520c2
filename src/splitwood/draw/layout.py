"""Places a tree's nodes so that none overlap and each parent is centred (Reingold and Tilford, 1981)."""

from collections.abc import Sequence

import numpy as np

from splitwood.arrays import Floats, Integers


def tidy_centres(parents: Sequence[int], sizes: Sequence[float]) -> Floats:
    """Return each node's centre across the tree, from 0, given the parents and sizes in level order."""
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        children[parents[node]].append(node)
    offsets = np.zeros(len(parents))
    # By depth below a node: how far its subtree reaches to either side of its centre.
    outlines: dict[int, Floats] = {}
    for node in reversed(range(len(parents))):
        below = np.empty((0, 2))
        for child in children[node]:
            outline = outlines.pop(child)
            common = min(len(below), len(outline))
            offsets[child] = (below[:common, 1] - outline[:common, 0]).max() if common else 0
            outline = outline + offsets[child]
            below = np.r_[np.c_[below[:common, 0], outline[:common, 1]], below[common:], outline[common:]]
        middle = offsets[children[node][-1]] / 2 if children[node] else 0
        offsets[children[node]] -= middle
        outlines[node] = np.r_[[[-sizes[node] / 2, sizes[node] / 2]], below - middle]
    offsets[0] = -outlines[0][:, 0].min()
    for node in range(1, len(parents)):
        offsets[node] += offsets[parents[node]]
    return offsets


def squeezed(centres: Floats, sizes: Floats, levels: Integers, width: float) -> Floats | None:
    """Return centres within a smaller width, in the same order, or None if some level can't fit in it."""
    centres = centres * width / (centres + sizes / 2).max()
    for level in np.unique(levels):
        own = levels == level
        if (spare := width - sizes[own].sum()) < 0:
            return None
        # The nodes don't overlap as long as the free space to their left never shrinks.
        packed = np.cumsum(sizes[own]) - sizes[own] / 2
        free = centres[own] - packed
        free = (np.maximum.accumulate(free) + np.minimum.accumulate(free[::-1])[::-1]) / 2
        centres[own] = packed + np.clip(free, 0, spare)
    return centres
