// Makes a two-way tree's predictions monotonic, and moves them as little as it can.
#pragma once

#include "tree/splits.hpp"

namespace splitwood {

// `monotonic_cst` is by column; `weights`, `heaviest_branch` and `values` are by node. The tree's top is its
// heaviest splits, with up to `most` ends. Those get an isotonic regression, and the nodes beneath are
// clipped.
void make_monotonic(const Splits& tree, std::span<const std::int32_t> heaviest_branch,
                    std::span<const double> weights, std::span<const int> monotonic_cst, Index most,
                    std::span<double> values);

}  // namespace splitwood
