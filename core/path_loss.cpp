#include "path_loss.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace splitwood {

void add_path_losses(const UnfoldingTree& tree, const HeldOutRows& rows, bool absolute, Index steps,
                     std::span<double> changes) {
  const Targets& targets = rows.targets;
  const Index nodes = std::ssize(tree.parent), width = targets.outputs * std::max<Index>(targets.classes, 1);
  require(std::ssize(tree.first_step) == nodes && std::ssize(tree.values) == nodes * width &&
              rows.blocks.size() == rows.leaves.size(),
          "the arrays differ in length");
  std::vector<double> squared_shares(targets.classes > 0 ? nodes : 0);
  for (Index node = 0; node < nodes; ++node) {
    require(node == 0 || (tree.parent[node] >= 0 && tree.parent[node] < node), "no such parent");
    require(tree.first_step[node] >= 0, "no such step");
    const double* const value = &tree.values[node * width];
    if (targets.classes > 0) squared_shares[node] = std::inner_product(value, value + width, value, 0.0);
  }

  const auto loss_at = [&](Index node, const double* truth) {
    const double* const value = &tree.values[node * width];
    double loss = targets.classes > 0 ? squared_shares[node] : 0;
    for (Index output = 0; output < targets.outputs; ++output) {
      if (targets.classes > 0) {
        loss += 1 - 2 * value[output * targets.classes + static_cast<Index>(truth[output])];
      } else {
        const double error = value[output] - truth[output];
        loss += absolute ? std::abs(error) : error * error;
      }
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
        const double loss = weight * loss_at(node, targets.values + row * targets.outputs);
        change[from] += loss;
        if (until < steps) change[until] -= loss;
        until = from;
      }
      if (node == 0) break;
    }
  }
}

}  // namespace splitwood
