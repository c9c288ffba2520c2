// The best split of one column at one node.
//
// Thresholds, gaps and sets of levels all come down to sweeping an arrangement of the node's rows: gaps
// last, gaps first, or levels in some order. Scoring keeps only the best figure, which needs no branch per
// threshold; describing repeats the search for the few columns that were chosen.
#pragma once

#include "exact/scanner.hpp"
#include "exact/sort.hpp"
#include "split/category_order.hpp"
#include "tree/splits.hpp"

namespace splitwood {

// What a gain ratio needs to know of a column's best split.
struct Measures {
  double gain = -infinity;
  double information = 0;  // the entropy of the branches' weights in bits, with gaps as one more branch
  double cuts = 1;         // how many thresholds it was chosen from
};

// Aligned so that two workers never write to one cache line.
struct alignas(128) Workspace {
  Scratch scratch;
  CategoryOrder categories;
  std::vector<std::span<const Entry>> runs;  // by level
  std::vector<Entry> arranged;
  std::vector<std::uint8_t> branches;
};

struct Search {
  const Scanner& scanner;
  const SearchRules& rules;
  const SortedColumn& column;
  const Node& node;
  const std::int32_t* rows;  // by slot
  int direction;
  double resolution;
  std::uint64_t seed;
  Workspace& workspace;

  std::span<const Entry> entries() const {
    return {column.entries->data() + node.first_entry, static_cast<std::size_t>(node.size())};
  }
  std::span<const Entry> known_entries() const;
  double value(Entry entry) const { return column.values[rows[slot_of(entry)]]; }
  double weight_of(std::span<const Entry> some) const;
  double threshold_before(std::span<const Entry> order, Index cut) const;
  bool is_constant() const { return std::ranges::none_of(entries().subspan(1), starts_run); }

  // The best gain less the charge for many levels, or -infinity if the column offers no split.
  double score() const;
  // Only for rules under which there is one arrangement to sweep.
  Measures measure() const;
  // The first split that ties with `best_score`, which must be what `score` returned.
  Split describe(double best_score, double& gain) const;

  // Writes by slot the branch that the split at `place` gives, with `missing_mark` for gaps.
  void mark_branches(const Splits& splits, Index place, std::int32_t missing_mark,
                     std::int32_t* branches) const;

 private:
  bool is_category() const { return column.values.kind == Kind::category; }
  bool ignores_missing() const {
    return rules.missing == MissingRule::share || rules.missing == MissingRule::surrogate;
  }
  std::span<const Entry> category_entries() const { return ignores_missing() ? known_entries() : entries(); }
  std::span<const Entry> coarsened(std::span<const Entry> known) const;
  Index draw_cut(std::span<const Entry> known) const;
  Arrangement arrange(std::span<const Entry> order, Index first_cut, Index last_cut, int cut_direction) const;
  double charged(double gain, const Grouping& grouping) const;
  double gain_by_category() const;
  template <class Visit>
  void visit_arrangements(Visit visit) const;
  template <class Visit>
  void visit_category_orders(Visit visit) const;
  Index locate(const Arrangement& arrangement, double gain) const;
  Split describe_threshold(const Arrangement& arrangement, Index cut) const;
  Split describe_category_sets(const Arrangement& arrangement, Index cut) const;
  Split describe_categories() const;
};

}  // namespace splitwood
