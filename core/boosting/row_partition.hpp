// One thread's share of the rows, grouped by the leaves of the tree that is being boosted.
#pragma once

#include "boosting/histogram_layout.hpp"
#include "data/node_rows.hpp"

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
class RowPartition {
 public:
  // `start` and `add_rows` fill the root's lists, in ascending order.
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

  void route(const BinnedTable& table, const Route& route) {
    const std::uint8_t* const by_code = route.branch_of_code.data();
    for (List* list : {&sampled_, &unsampled_}) {
      const auto [begin, end] = list->ranges[route.node];
      std::int32_t *const rows = list->rows.data() + begin, *const spare =
                                                                ensure_size(spare_, end - begin + 1);
      std::uint8_t* const branches = ensure_size(branches_, end - begin);
      NodeRows{table, list->of(route.node), 0, nullptr}.mark_branches(
          route.feature, branches, [=](Code code) { return by_code[code]; });
      const Index left =
          partition_rows(rows, end - begin, rows, spare, [=](Index place, Index) { return branches[place]; });
      std::copy_n(spare, end - begin - left, rows + left);
      auto* const children = ensure_size(list->ranges, route.first_child + 2) + route.first_child;
      children[0] = {begin, begin + left};
      children[1] = {begin + left, end};
    }
  }

  // Writes the leaf's number for each of its rows.
  void mark(Index leaf, NodeNumber* by_row) const {
    for (const List* list : {&sampled_, &unsampled_}) {
      for (const Index row : list->of(leaf)) by_row[row] = static_cast<NodeNumber>(leaf);
    }
  }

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
