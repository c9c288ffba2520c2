// Breiman's whole cost-complexity sequence at once, in n log n.
#pragma once

#include <span>

#include "common/common.hpp"

namespace splitwood {

// For each node of a tree in level order, the price per leaf from which it no longer splits: 0 for a
// leaf, and never more than its parent's. `gains` are the splits' own drops in loss.
void collapse_prices(std::span<const std::int32_t> child_count, std::span<const double> gains,
                     double* prices);

}  // namespace splitwood
