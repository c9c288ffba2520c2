// Summarises nodes from sums that are exact, so that their rows may lie with any peers.
#pragma once

#include "node_targets.hpp"
#include "peers.hpp"

namespace splitwood {

// One peer's part of a node. The members' weights must be on a grid.
struct NodeShare {
  std::span<const std::int32_t> rows;
  const Member* members;
};

// Also writes the nodes' `values`, end to end.
std::vector<Moments> measure_nodes(std::span<const NodeShare> nodes, const Targets& targets, Purity purity,
                                   const Peers& peers, int threads, double* values);

}  // namespace splitwood
