// Searches for the best tree of a few leaves by rollout (Bertsekas, Tsitsiklis and Wu, 1997): a node's
// promising tests are each judged by the greedy tree that grows beneath it. Where leaves are scarcer than
// depths, that finds better trees than a look two or three splits ahead, and sooner.
#pragma once

#include "lookahead/exact_evaluator.hpp"

namespace splitwood {

struct RolloutLimits {
  Index depth, leaves;
  Index tests;          // how many to try at each node
  double leaf_penalty;  // in the units of a tree's cost
};

// Returns the best tree of each size that it finds.
ParetoFront roll_out(const BinnedTable& table, const Targets& targets, const BinParams& params,
                     const RowList& rows, RolloutLimits limits, int threads);

}  // namespace splitwood
