// A stretch of the table's rows, grouped by the leaves of the tree that is being boosted.
#pragma once

#include "boosting/histogram_layout.hpp"

namespace splitwood {

// Node numbers fit in this.
using NodeNumber = std::uint16_t;
inline constexpr Index most_boosted_leaves = 32768;

// A split as the rows see it. Its children are numbered `first_child` and the next.
struct Route {
  Index node, first_child, feature;
  std::vector<std::uint8_t> branch_of_code;
};

// Only sampled rows go into histograms. The others are routed too, so that their scores can be updated.
class alignas(128) RowPartition {
 public:
  // Each thread has its own.
  struct Scratch {
    RowVector<std::int32_t> rows;
    RowVector<std::uint8_t> branches;
  };

  // `start` and `add_rows` fill the root's lists, in ascending order.
  void start(Index most_rows_held);
  // Adds `count` rows from `first`. The arrays start at that row, and a row whose mask is 0 is left out.
  void add_rows(Index first, Index count, const std::uint8_t* is_sampled, const std::int8_t* masks);

  std::span<const std::int32_t> sampled(Index node) const { return sampled_.of(node); }
  void route(const BinnedTable& table, const Route& route, Scratch& scratch);
  // Writes the leaf's number for each of its rows.
  void mark(Index leaf, NodeNumber* by_row) const;

 private:
  struct Range {
    std::int32_t begin, end;
  };
  struct List {
    RowVector<std::int32_t> rows;
    std::vector<Range> ranges;  // by node

    std::span<const std::int32_t> of(Index node) const {
      return {rows.data() + ranges[node].begin, rows.data() + ranges[node].end};
    }
  };

  List sampled_, unsampled_;
};

}  // namespace splitwood
