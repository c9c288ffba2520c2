// C4.5's error-based pruning with subtree raising (Quinlan, 1993, chapter 4).
//
// Trying a branch in its parent's place sends all the parent's rows down it again, and raising it changes
// the tree for every later try. That is a loop over rows inside a loop over nodes, so all of it is here.
#pragma once

#include "data/targets.hpp"
#include "tree/splits.hpp"

namespace splitwood {

struct ErrorBound {
  double confidence;
  double deviate;  // of the normal distribution, with `confidence` above it

  // Returns the upper confidence bound on the errors of a leaf.
  double operator()(double cases, double errors) const;
};

// A subtree is kept only if it saves more than this many estimated errors.
inline constexpr double pruning_margin = 0.1;

struct PrunedTree {
  Splits splits;  // in level order
  std::vector<std::int32_t> rows;
  std::vector<double> counts;  // nodes x classes
};

// The splits are thresholds or have a branch per category, and share missing values. `rows` grew the tree.
PrunedTree prune_and_raise(Splits splits, std::span<const Column> columns, std::span<const std::int32_t> rows,
                           const Targets& targets, ErrorBound bound);

}  // namespace splitwood
