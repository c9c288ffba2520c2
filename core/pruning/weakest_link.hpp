// Breiman's whole cost-complexity sequence at once, in n log n.
#pragma once

#include "tree/splits.hpp"

namespace splitwood {

// Splits that are pruned together, named by the topmost. They form skew heaps, with the highest alpha on top.
struct SplitGroup {
  double gain = 0;
  std::int32_t added_leaves = 0;
  std::int32_t left = -1, right = -1;

  double alpha() const { return gain / added_leaves; }
};

inline std::int32_t merge_heaps(std::vector<SplitGroup>& groups, std::int32_t a, std::int32_t b) {
  std::int32_t top = -1;
  std::int32_t* link = &top;
  while (a >= 0 && b >= 0) {
    if (groups[a].alpha() < groups[b].alpha()) std::swap(a, b);
    *link = a;
    std::swap(groups[a].left, groups[a].right);
    link = &groups[a].left;
    a = *link;
  }
  *link = std::max(a, b);
  return top;
}

// Writes for each node of a tree in level order the alpha per leaf (ccp_alpha) from which it no longer
// splits: 0 for a leaf, and never more than its parent's. `gains` are the splits' own drops in loss.
inline void effective_alphas(std::span<const std::int32_t> child_count, std::span<const double> gains,
                             double* alphas) {
  const Index nodes = std::ssize(child_count);
  require(nodes > 0 && nodes <= most_rows && std::ssize(gains) == nodes, "each node needs a gain");
  const std::vector<Index> first_child = first_children(child_count);
  std::vector<SplitGroup> groups(nodes);

  // A split can't go before one beneath it that is worth more, so it takes that one into its group.
  for (Index node = nodes - 1; node >= 0; --node) {
    alphas[node] = 0;
    if (child_count[node] == 0) continue;
    require(child_count[node] >= 2, "a split needs two branches");
    std::int32_t below = -1;
    for (Index child = first_child[node]; child < first_child[node] + child_count[node]; ++child) {
      if (child_count[child] > 0) below = merge_heaps(groups, below, static_cast<std::int32_t>(child));
    }
    SplitGroup& group = groups[node] = {gains[node], child_count[node] - 1};
    while (below >= 0 && groups[below].alpha() >= group.alpha()) {
      group.gain += groups[below].gain;
      group.added_leaves += groups[below].added_leaves;
      below = merge_heaps(groups, groups[below].left, groups[below].right);
    }
    group.left = below;
    alphas[node] = group.alpha();
  }
  for (Index node = 0; node < nodes; ++node) {
    for (double& alpha : std::span(alphas + first_child[node], child_count[node]))
      alpha = std::min(alpha, alphas[node]);
  }
}

}  // namespace splitwood
