// Summarises nodes from sums that are exact, so that their rows may lie with any peers.
#pragma once

#include "common/communicator.hpp"
#include "hist/node_targets.hpp"

namespace splitwood {

// One peer's part of a node. The members' weights must be on a grid.
struct NodeShare {
  std::span<const std::int32_t> rows;
  const Sample* samples;
};

// Also writes the nodes' `values`, end to end.
std::vector<Moments> measure_nodes(std::span<const NodeShare> nodes, const Targets& targets,
                                   const Criterion& criterion, const Communicator& comm, int threads,
                                   double* values);

}  // namespace splitwood
