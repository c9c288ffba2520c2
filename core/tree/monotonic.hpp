// Makes a two-way tree's predictions monotonic, and moves them as little as it can.
#pragma once

#include "tree/splits.hpp"

namespace splitwood {

// `monotonic_cst` is by column, and `weights`, `heaviest_branch` and `values` are by node. The tree's `most`
// heaviest ends are ordered by isotonic regression. Any nodes beneath those are clipped to bounds.
void make_monotonic(const Splits& tree, std::span<const std::int32_t> heaviest_branch,
                    std::span<const double> weights, std::span<const int> monotonic_cst, Index most,
                    std::span<double> values);

}  // namespace splitwood
