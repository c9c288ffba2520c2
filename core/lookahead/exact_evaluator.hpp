// What lookahead search does with all of a node's rows and all of a column's bins.
#pragma once

#include "hist/histogram_builder.hpp"
#include "lookahead/candidate_tree.hpp"

namespace splitwood {

// Returns a choice as a test. A category that the node doesn't hold goes with the heavier branch.
TestPointer as_test(Index feature, const BinnedColumn& column, const Histogram& histogram,
                    const BinChoice& choice);

// Each thread has its own.
class alignas(128) ExactEvaluator {
 public:
  ExactEvaluator(const BinnedTable& table, const Targets& targets, const BinParams& params);

  // Returns a leaf for these rows, and makes them the present node.
  TreePointer leaf(const RowList& rows);
  // `best_test` returns the present node's best split, if any gains. It also visits each column's best.
  using Visit = std::function<void(Index, const Histogram&, const BinChoice&)>;
  TestPointer best_test(const Visit& visit = {});
  // Returns the penalty at the present node for a test among so many categories.
  double penalty(Index categories) const;

  // Returns a tree of the same shape, with each test made the best for its subtrees as they stand, from the
  // top down (Carreira-Perpiñán and Tavallali, 2018). A branch with too few rows is dropped.
  TreePointer refit(const CandidateTree& candidate, const RowList& rows);
  // Refits the tree up to so many times, while its cost falls.
  TreePointer refine(TreePointer candidate, const RowList& rows, Index refits);
  GrownTree describe(const CandidateTree& candidate, const RowList& rows);

 private:
  NodeRows reader() const { return {table_, *rows_, 0, slots_.data()}; }
  void lay_out();
  double loss_in(const CandidateTree& candidate, Index row) const;
  TestPointer retest(const CandidateTree& candidate);

  const BinnedTable& table_;
  const Targets& targets_;
  BinParams params_;
  NodeTargets node_;
  HistogramBuilder builder_;
  SplitSearch search_;
  const RowList* rows_ = nullptr;
  // If a column is sparse: each row's place in the node that was last laid out, or -1; and that node's rows.
  std::vector<std::atomic<std::int32_t>> slots_;
  RowList slotted_;
  std::vector<Sample> samples_;
  std::vector<double> value_, differences_, sums_;
};

}  // namespace splitwood
