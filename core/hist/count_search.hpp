// Finds the threshold of a column of one-byte codes by Gini impurity, from whole counts. It gives the split
// that a histogram and SplitSearch give, but its time grows with neither the classes nor the empty bins.
#pragma once

#include "hist/class_counts.hpp"
#include "hist/histogram_builder.hpp"

namespace splitwood {

// A cut between the bins `low` and `high`, which are neighbours among a node's.
struct CountedCut {
  double gain;
  Code low, high;
  std::int32_t missing_branch;
};

// Each thread has its own.
class CountSearch {
 public:
  enum class Outcome { no_better, better, needs_histogram };

  CountSearch(ExactThresholds exact_thresholds, Index min_leaf_rows)
      : exact_thresholds_(exact_thresholds), min_leaf_rows_(min_leaf_rows) {}

  // Replaces `best` if the column beats its gain by more than the tolerance.
  Outcome try_column(const NodeRows& node, const ClassCounts& counts, Index feature, double tolerance,
                     CountedCut& best);

 private:
  static constexpr Index byte_codes = 256;
  // Loops take this many items at a time, so their arrays have that many to spare.
  static constexpr Index lanes = 16;
  // The codes of the first and last bins that a cut may follow and precede.
  struct CodeRange {
    std::int32_t first, last;
  };

  Outcome search(const NodeRows& node, const ClassCounts& counts, Index feature, double tolerance,
                 CountedCut& best);
  void gather_dense(const NodeRows& node, const ClassCounts& counts, Index feature);
  void gather_sparse(const NodeRows& node, const ClassCounts& counts, Index feature);
  CodeRange find_range() const;
  CodeRange narrowed(CodeRange range) const;
  bool fills_few_bins(const BinnedColumn& column, Index rows, double weight) const;

  void list_pairwise_cuts();
  void list_two_class_cuts(CodeRange range);
  void list_cuts_by_histogram(const ClassCounts& counts, CodeRange range);
  void sort_rows(CodeRange range);
  void list_sorted_cuts(const ClassCounts& counts);
  template <class Gain>
  double score_cuts(CodeRange allowed, Gain gain_of);
  double find_best_gain(const ClassCounts& counts, CodeRange range, CodeRange allowed);
  std::pair<Code, Code> locate(double least_gain) const;

  ExactThresholds exact_thresholds_;
  Index min_leaf_rows_;

  // The column's items. The first `stored_` are rows; a sparse column's other rows follow as one for each
  // class.
  Index size_ = 0, stored_ = 0, unstored_rows_ = 0;
  RowVector<std::int16_t> codes_;
  const Tally* tallies_ = nullptr;
  RowVector<Tally> sparse_tallies_, sorted_;

  // The cuts, in any order, by what lies in the first branch: its last code, its weight, its weight in the
  // second of two classes, or else both branches' sums of squared class weights.
  Index cuts_ = 0;
  template <class Item>
  using ByCut = std::array<Item, byte_codes + lanes>;
  ByCut<std::int32_t> last_codes_ = {}, weights_ = {}, seconds_ = {};
  ByCut<double> left_squares_ = {}, right_squares_ = {}, gains_ = {};

  // All zero between calls.
  std::array<Tally, byte_codes> by_code_ = {};
  std::vector<std::int32_t> by_class_, by_code_and_class_;
};

}  // namespace splitwood
