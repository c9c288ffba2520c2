// The node whose training target a bagged tree offers for quantiles. splitwood.model.quantiles explains it.
#pragma once

#include "tree/splits.hpp"

namespace splitwood {

// Climbs from each of the `nodes` to its first ancestor with enough rows. From a leaf it then descends to the
// leaf that lies at each of the `shares` of that ancestor's weight. The result is nodes x shares.
inline std::vector<std::int32_t> find_neighbours(std::span<const std::int32_t> child_count,
                                                 std::span<const std::int32_t> rows,
                                                 std::span<const double> weights, Index fewest_rows,
                                                 std::span<const double> shares,
                                                 std::span<const std::int32_t> nodes) {
  const Index count = std::ssize(child_count);
  require(std::ssize(rows) == count && std::ssize(weights) == count, "the arrays differ in length");
  const std::vector<Index> first_child = first_children(child_count);
  std::vector<Index> parent(count);
  for (Index node = 0; node < count; ++node)
    std::fill_n(parent.begin() + first_child[node], child_count[node], node);
  std::vector<std::int32_t> found;
  found.reserve(nodes.size() * shares.size());
  for (const Index start : nodes) {
    require(start >= 0 && start < count, "no such node");
    Index ancestor = start;
    while (ancestor > 0 && rows[ancestor] < fewest_rows) ancestor = parent[ancestor];
    for (const double share : shares) {
      Index node = ancestor;
      for (double left = share * weights[node]; child_count[start] == 0 && child_count[node] > 0;) {
        const Index last = first_child[node] + child_count[node] - 1;
        for (node = first_child[node]; node < last && weights[node] < left; ++node) left -= weights[node];
      }
      found.push_back(static_cast<std::int32_t>(node));
    }
  }
  return found;
}

}  // namespace splitwood
