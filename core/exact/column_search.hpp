// The best split of one column at one node.
//
// Thresholds, missing values and sets of categories all come down to sweeping an ordering of the node's rows:
// missing last, missing first, or categories in some order. Scoring keeps only the best gain, which needs no
// branch per threshold; describing repeats the search for the few columns that were chosen.
#pragma once

#include "exact/scanner.hpp"
#include "exact/sort.hpp"
#include "split/category_order.hpp"
#include "tree/splits.hpp"

namespace splitwood {

// What a gain ratio needs to know of a column's best split.
struct GainRatioTerms {
  double gain = -infinity;
  double information = 0;  // the entropy of the branches' weights in bits; missing values are a branch
  double cuts = 1;         // how many thresholds it was chosen from
};

// Aligned so that two threads never write to one cache line.
struct alignas(128) Workspace {
  Scratch scratch;
  CategoryOrder categories;
  std::vector<std::span<const Entry>> runs;  // by category
  std::vector<Entry> reordered, with_zeros;
  std::vector<double> zero_sums;
  std::vector<std::uint8_t> branches;
};

struct ColumnSearch {
  const Scanner& scanner;
  const SearchParams& params;
  const SortedColumn& column;
  const Node& node;
  const std::int32_t* rows;  // by slot
  int direction;
  double resolution;
  std::uint64_t seed;
  Workspace& workspace;
  std::span<const Entry> entries;  // the node's, sorted
  Zeros zeros = {};

  std::span<const Entry> known_entries() const;
  double value(Entry entry) const { return is_zeros(entry) ? 0 : column.values[rows[slot_of(entry)]]; }
  double weight_of(std::span<const Entry> some) const;
  double threshold_before(std::span<const Entry> order, Index cut) const;
  bool is_constant() const { return std::ranges::none_of(entries.subspan(1), starts_run); }

  // Returns the best gain less the penalty for many categories, or -infinity if the column offers no split.
  double score() const;
  // This needs rules under which there is only one ordering to sweep.
  GainRatioTerms measure() const;
  // Writes the score, or if `count` is 3 the fields of GainRatioTerms, `stride` apart.
  void write_statistics(Index count, double* results, Index stride) const;
  // Returns the first split that ties with `best_score`, which must be what `score` returned.
  Split describe(double best_score, double& gain) const;

  // Writes by slot the branch that the split at `place` gives, with `missing_mark` for missing values.
  void mark_branches(const Splits& splits, Index place, std::int32_t missing_mark,
                     std::int32_t* branches) const;

 private:
  static bool is_zeros(Entry entry) { return slot_of(entry) == Zeros::slot; }
  Index zeros_place(std::span<const Entry> some) const;
  Index rows_for(Index count, Index place) const;
  Index entries_for(Index count, Index place) const;
  Index rows_in(std::span<const Entry> some) const { return rows_for(std::ssize(some), zeros_place(some)); }
  bool is_category() const { return column.values.kind == Kind::category; }
  bool ignores_missing() const {
    return params.missing == MissingRule::share || params.missing == MissingRule::surrogate;
  }
  std::span<const Entry> category_entries() const { return ignores_missing() ? known_entries() : entries; }
  std::span<const Entry> coarsened(std::span<const Entry> known) const;
  Index draw_cut(std::span<const Entry> known) const;
  Ordering ordering_of(std::span<const Entry> order, Index first_cut, Index last_cut,
                       int cut_direction) const;
  double penalised(double gain, const Grouping& grouping) const;
  double gain_by_category() const;
  template <class Visit>
  void visit_orderings(Visit visit) const;
  template <class Visit>
  void visit_category_orders(Visit visit) const;
  Index locate(const Ordering& ordering, double gain) const;
  Split describe_threshold(const Ordering& ordering, Index cut) const;
  Split describe_category_sets(const Ordering& ordering, Index cut) const;
  template <class BranchOf>
  Split describe_categories(BranchOf branch_of) const;
};

}  // namespace splitwood
