// A share of the rows, grouped by the leaves of the tree that is being boosted.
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

// Sampled rows are tallied. The others only ride along, so that their scores can follow the tree.
class RowPartition {
 public:
  // The root's lists are filled through these, in ascending order.
  void start(Index most_rows_held) {
    for (List* list : {&sampled_, &unsampled_}) {
      ensure_size(list->rows, most_rows_held + 1);
      list->ranges.assign(1, {0, 0});
    }
  }
  // Adds `count` rows from `first`, as is_sampled(row) and is_present(row) say.
  template <class Sampled, class Present>
  void add_rows(Index first, Index count, Sampled is_sampled, Present is_present) {
    std::int32_t *const sampled = sampled_.rows.data(), *const unsampled = unsampled_.rows.data();
    Index sampled_end = sampled_.ranges[0].second, unsampled_end = unsampled_.ranges[0].second;
    for (Index row = first; row < first + count; ++row) {
      const bool is_in = is_sampled(row);
      sampled[sampled_end] = unsampled[unsampled_end] = static_cast<std::int32_t>(row);
      sampled_end += is_in;
      unsampled_end += !is_in & is_present(row);
    }
    sampled_.ranges[0].second = sampled_end;
    unsampled_.ranges[0].second = unsampled_end;
  }

  std::span<const std::int32_t> sampled(Index node) const { return sampled_.of(node); }
  void route(const BinnedTable& table, const Route& route);
  // Writes the leaf's number for each of its rows.
  void mark(Index leaf, NodeNumber* by_row) const;

 private:
  struct List {
    RowVector<std::int32_t> rows;
    std::vector<std::pair<Index, Index>> ranges;  // by node

    std::span<const std::int32_t> of(Index node) const {
      return {rows.data() + ranges[node].first, rows.data() + ranges[node].second};
    }
  };

  List sampled_, unsampled_;
  RowVector<std::int32_t> spare_;
  RowVector<std::uint8_t> branches_;
};

}  // namespace splitwood
