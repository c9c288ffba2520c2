// The best two-way split of one column at one node.
//
// Thresholds, gaps and categories all come down to sweeping an arrangement of the node's rows: gaps last,
// gaps first, or levels in some order. Scoring keeps only the best figure, which needs no branch per
// threshold; describing repeats the search for the few columns that were chosen.
#pragma once

#include "level_order.hpp"
#include "sort.hpp"
#include "splits.hpp"

namespace splitwood {

// Scores closer than this share of the node's loss are tied, so that rounding breaks no tie.
inline constexpr double tie_tolerance = 1e-11;

struct SearchRules {
  Index min_leaf_rows = 1;
  double min_leaf_weight = 0;
  double category_penalty = 0;
  std::vector<int> directions;  // by column; empty without monotonic constraints
  bool random_cuts = false;
  std::uint64_t seed = 0;
};

struct Split {
  double gain = 0;
  double threshold = not_a_number;
  std::int32_t gap_branch = not_seen;
  std::vector<std::int32_t> level_codes, level_branches;
};

// Aligned so that two workers never write to one cache line.
struct alignas(128) Workspace {
  Scratch scratch;
  LevelOrder levels;
  std::vector<Entry> arranged;
  std::vector<std::uint8_t> branches;
};

struct Search {
  const Criterion& criterion;
  const SearchRules& rules;
  const SortedColumn& column;
  const Node& node;
  const std::int32_t* rows;  // by slot
  int direction;
  std::uint64_t seed;
  Workspace& workspace;

  bool is_constant() const { return std::ranges::none_of(entries().subspan(1), starts_run); }
  // The best gain less the charge for many levels, or -infinity if the column offers no split.
  double score() const;
  // The first split that ties with `best_score`, which must be what `score` returned.
  Split describe(double best_score) const;
  // Writes 0 or 1 by slot for the split at `place`, and returns how many rows take the second branch.
  Index mark_branches(const Splits& splits, Index place, Entry* branches) const;

 private:
  std::span<const Entry> entries() const {
    return {column.entries->data() + node.begin, column.entries->data() + node.end};
  }
  double value(Entry entry) const { return column.values[rows[slot_of(entry)]]; }
  Index count_known() const;
  Index draw_cut(Index known) const;
  Arrangement arrange(std::span<const Entry> order, Index first_cut, Index last_cut, int cut_direction) const;
  double charged(double gain, const Grouping& grouping) const;
  template <class Visit>
  void visit_arrangements(Visit visit) const;
  template <class Visit>
  void visit_level_orders(Visit visit) const;
  void describe_threshold(const Arrangement& arrangement, Index cut, Split& split) const;
  void describe_levels(const Arrangement& arrangement, Index cut, Split& split) const;
};

}  // namespace splitwood
