// Grows a whole two-way tree from histograms. A forest has millions of nodes, so this loop isn't Python's.
#pragma once

#include <string_view>

#include "common/communicator.hpp"
#include "hist/histogram_builder.hpp"

namespace splitwood {

struct GrowthParams {
  ExactThresholds exact_thresholds = ExactThresholds::never;
  Index max_features = most_rows;
  // A forest's tree tries columns in random order, so that ties favour none, and fewer subsets of categories.
  bool in_forest = false;
  // Makes every sum exact, so that it doesn't matter which worker holds a row. It takes a little longer.
  bool exact_sums = false;
  bool lists_classes = false;  // whether nodes keep only the classes that they hold; not with exact sums
  Index max_depth = most_rows;
  Index max_leaves = 0;  // no limit if 0
  Index min_split_rows = 2;
  double min_gain = 0;
  double min_loss = 0;  // that a node needs in order to be split
};

// A tree of many classes has values only for the classes that each node holds. Otherwise both lists are
// empty.
struct BinnedTree : GrownTree {
  std::vector<std::int32_t> class_counts;  // by node
  std::vector<std::int32_t> classes;       // by value
};

// `rows` ascend. Each node's draws depend only on its path, so the threads and their order change nothing.
BinnedTree grow_binned(const BinnedTable& table, std::span<const std::int32_t> rows, const Targets& targets,
                       std::string_view criterion, const SearchParams& search, const GrowthParams& growth,
                       const Communicator& comm, int threads);

}  // namespace splitwood
