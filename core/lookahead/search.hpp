// Searches for the best small trees by dynamic programming over a short list of splits for each node, as in
// DPDT (Kohler, Akrour and Preux, 2025). A CoarseSample draws up the list, and an ExactEvaluator does the
// rest.
#pragma once

#include <optional>

#include "hist/split_search.hpp"

namespace splitwood {

struct LookaheadParams {
  Index max_depth = 3, max_leaves = 8;
  bool counts_errors = false;  // in place of Gini
  bool by_entropy = false;     // likewise, but only for rollout
  double work = 0;             // the budget, in about how many values it may visit
  Index rollouts = 0;          // if above 0, it searches as rollout.hpp says, with so many tests at each node
  Index most_rows_searched = most_rows;
  std::optional<double> leaf_penalty;  // per unit of weight
};

// With a leaf penalty, returns the best tree on all the rows. Without, returns each tree that some penalty
// would choose on the rows searched, smallest first. Their impurity is Gini, entropy or squared error.
// `report` is told the share that is done, on the calling thread. Neither the threads nor the clock change
// the result.
std::vector<GrownTree> search_trees(const BinnedTable& table, std::span<const std::int32_t> rows,
                                    const Targets& targets, const SearchParams& search,
                                    const LookaheadParams& params, int threads,
                                    const std::function<void(double)>& report);

}  // namespace splitwood
