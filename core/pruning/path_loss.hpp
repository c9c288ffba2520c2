// Scores held-out rows against every pruning of a tree in one pass.
#pragma once

#include <span>

#include "common/exact_sum.hpp"
#include "data/targets.hpp"

namespace splitwood {

// A tree that unfolds in steps. A node appears at its `first_step`, and predicts until its children do.
struct UnfoldingTree {
  std::span<const std::int32_t> parent, first_step;
  std::span<const double> values;  // nodes x outputs x classes
};

struct HeldOutRows {
  std::span<const std::int64_t> leaves;
  std::span<const std::int32_t> blocks;
  Targets targets;  // of these rows alone
};

// Adds to changes[block, step] how much the step changes the block's loss. For classes that is Brier's. For
// numbers it is squared error up to the output's `delta`, and grows as a logarithm from there. A knee of 0
// gives absolute error. Each row's losses are rounded to the grid.
void add_path_losses(const UnfoldingTree& tree, const HeldOutRows& rows, std::span<const double> deltas,
                     Grid grid, Index steps, std::span<double> changes);

}  // namespace splitwood
