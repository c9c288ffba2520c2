// Scores held-out rows against every pruning of a tree in one pass.
#pragma once

#include "common/exact_sum.hpp"
#include "data/targets.hpp"

namespace splitwood {

// A tree's prunings, smallest first. A node appears at its `first_step`, and predicts until its children do.
struct PruningSequence {
  std::span<const std::int32_t> parent, first_step;
  std::span<const double> values;  // nodes x outputs x classes
};

struct HeldOutRows {
  std::span<const std::int64_t> leaves;
  std::span<const std::int32_t> blocks;
  Targets targets;  // of these rows alone
};

// Adds to changes[block, step] how much the step changes the block's loss. For classes that is the Brier
// score. For numbers it is squared error up to the output's `delta`, and grows as a logarithm from there. A
// delta of 0 gives absolute error. Each row's losses are rounded to the grid.
inline void add_path_losses(const PruningSequence& tree, const HeldOutRows& rows,
                            std::span<const double> deltas, Quantizer quantize, Index steps,
                            std::span<double> changes) {
  const Targets& targets = rows.targets;
  const Index nodes = std::ssize(tree.parent), width = targets.width();
  require(std::ssize(tree.first_step) == nodes && std::ssize(tree.values) == nodes * width &&
              rows.blocks.size() == rows.leaves.size() && std::ssize(deltas) == targets.outputs,
          "the arrays differ in length");
  std::vector<double> squared_shares(targets.classes > 0 ? nodes : 0);
  for (Index node = 0; node < nodes; ++node) {
    require(node == 0 || (tree.parent[node] >= 0 && tree.parent[node] < node), "no such parent");
    require(tree.first_step[node] >= 0, "no such step");
    if (targets.classes > 0) squared_shares[node] = targets.squared_length(&tree.values[node * width]);
  }

  const auto loss_at = [&](Index node, Index row) {
    const double* const value = &tree.values[node * width];
    if (targets.classes > 0)
      return targets.squared_distance(targets.of_row(row), value, squared_shares[node]);
    double loss = 0;
    for (Index output = 0; output < targets.outputs; ++output) {
      const double error = std::abs(value[output] - targets.values[row * targets.outputs + output]);
      const double delta = deltas[output];
      loss += delta == 0       ? error
              : error <= delta ? error * error
                               : delta * delta * (1 + 2 * std::log(error / delta));
    }
    return loss;
  };

  for (Index row = 0; row < std::ssize(rows.leaves); ++row) {
    const Index block = rows.blocks[row];
    require(rows.leaves[row] >= 0 && rows.leaves[row] < nodes, "no such leaf");
    require(block >= 0 && (block + 1) * steps <= std::ssize(changes), "no such block");
    targets.check(row);
    double* const change = &changes[block * steps];
    const double weight = targets.weight(row);
    Index until = steps;
    for (Index node = rows.leaves[row];; node = tree.parent[node]) {
      if (const Index from = tree.first_step[node]; from < until) {
        const double loss = quantize(weight * loss_at(node, row));
        change[from] += loss;
        if (until < steps) change[until] -= loss;
        until = from;
      }
      if (node == 0) break;
    }
  }
}

}  // namespace splitwood
