#include "pruning/path_loss.hpp"

#include <algorithm>
#include <cmath>

namespace splitwood {

void add_path_losses(const UnfoldingTree& tree, const HeldOutRows& rows, std::span<const double> deltas,
                     Grid grid, Index steps, std::span<double> changes) {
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
    const double weight = targets.weights ? targets.weights[row] : 1;
    Index until = steps;
    for (Index node = rows.leaves[row];; node = tree.parent[node]) {
      if (const Index from = tree.first_step[node]; from < until) {
        const double loss = grid(weight * loss_at(node, row));
        change[from] += loss;
        if (until < steps) change[until] -= loss;
        until = from;
      }
      if (node == 0) break;
    }
  }
}

}  // namespace splitwood
