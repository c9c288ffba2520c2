// Which splits of a node lookahead search tries in full, and how it spends its work on choosing them.
#pragma once

#include "lookahead/coarse_sample.hpp"

namespace splitwood {

struct Limits {
  Index depth, leaves;
  double work;  // the budget, in about how many values it may visit
  std::uint64_t seed;

  // The depths that are worth planning for.
  Index depths() const {
    return std::min<Index>(depth, std::bit_width(static_cast<std::size_t>(leaves - 1)) + 1);
  }
};

// The share of a node's work that goes to its subtrees.
inline constexpr double for_subtrees = 0.45;

// Calls work(task, its thread's scratch) for each task. The reported progress goes from `start` to `end`.
using TaskRunner = std::function<void(Index tasks, double start, double end,
                                      const std::function<void(Index, CoarseSample::Buffers&)>& work)>;

// Returns how many columns the node's coarse sample may have.
Index columns_to_coarsen(const Limits& limits);

// `scan` is the work of finding the node's greedy split.
std::vector<CoarseSample::Cut> shortlist(const CoarseSample& coarse, const Limits& limits, double scan,
                                         bool is_root, const TaskRunner& run);

}  // namespace splitwood
