// What lookahead search does with all of a node's rows and all of a column's bins.
#pragma once

#include <functional>

#include "hist/histogram_builder.hpp"
#include "lookahead/candidate_tree.hpp"

namespace splitwood {

// One worker's.
class alignas(128) ExactEvaluator {
 public:
  ExactEvaluator(const BinnedTable& table, const Targets& targets, const BinRules& rules);

  // Also makes these rows the present node.
  TreePointer leaf(const RowList& rows);
  // The present node's best split, if any gains. Calls visit(column, its tally, its best choice) on the way.
  using Visit = std::function<void(Index, const Histogram&, const BinChoice&)>;
  std::shared_ptr<const CodeSplit> best_test(const Visit& visit = {});
  // What a test of a category with so many levels is charged there.
  double charge(Index categories) const;

  // The same shape, with each test made the best for its subtrees as they stand, from the top down
  // (Carreira-Perpiñán and Tavallali, 2018). A branch with too few rows is dropped.
  TreePointer refit(const CandidateTree& candidate, const RowList& rows);
  GrownTree describe(const CandidateTree& candidate, const RowList& rows);

 private:
  NodeRows reader() const { return {table_, *rows_, 0, nullptr}; }
  void lay_out() { node_.lay_out(rows_->data(), samples_.data(), value_.data(), nullptr); }
  double loss_in(const CandidateTree& candidate, Index row) const;
  std::shared_ptr<const CodeSplit> retest(const CandidateTree& candidate);

  const BinnedTable& table_;
  const Targets& targets_;
  BinRules rules_;
  NodeTargets node_;
  HistogramBuilder builder_;
  BinSearch search_;
  const RowList* rows_ = nullptr;
  std::vector<Sample> samples_;
  std::vector<double> value_, differences_, sums_;
};

}  // namespace splitwood
