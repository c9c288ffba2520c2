// Finds the leaf that each row reaches.
#pragma once

#include <span>

#include "column.hpp"
#include "splits.hpp"

namespace splitwood {

// Immutable once built, so any number of threads may use one.
class Walker {
 public:
  // The nodes are in level order. A row that a split has no branch for takes `default_branch`.
  Walker(Splits splits, std::vector<std::int32_t> default_branch, std::vector<Kind> kinds);

  // The columns that the tree tests, ascending. `find_leaves` takes these and no others.
  const std::vector<std::int32_t>& features() const { return features_; }

  void find_leaves(std::span<const Column> columns, Index rows, int threads, std::int64_t* leaves) const;

 private:
  // All that a known number needs, in a quarter of a cache line.
  struct Step {
    double threshold;          // NaN at a split on levels
    std::int32_t input;        // a place in `features_`
    std::int32_t first_child;  // 0 at a leaf
  };

  std::int32_t careful_branch(Index node, double value) const;
  void walk_block(const double* block, Index rows, std::int64_t* leaves) const;

  Splits splits_;
  std::vector<std::int32_t> default_branch_, features_;
  std::vector<Kind> kinds_;
  std::vector<Step> steps_;
};

}  // namespace splitwood
