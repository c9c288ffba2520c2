// What lookahead search does with all of a node's rows and all of a column's bins.
#pragma once

#include <functional>

#include "plan.hpp"
#include "tallier.hpp"

namespace splitwood {

// One worker's.
class alignas(128) Examiner {
 public:
  Examiner(const BinnedTable& table, const Targets& targets, const BinRules& rules);

  // Also makes these rows the present node.
  PlanPointer leaf(const RowList& rows);
  // The present node's best split, if any gains. Calls visit(column, its tally, its best choice) on the way.
  using Visit = std::function<void(Index, const Tally&, const BinChoice&)>;
  std::shared_ptr<const Test> best_test(const Visit& visit = {});
  // What a test of a category with so many levels is charged there.
  double charge(Index levels) const;

  // The same shape, with each test made the best for its subtrees as they stand, from the top down
  // (Carreira-Perpiñán and Tavallali, 2018). A branch with too few rows is dropped.
  PlanPointer refit(const Plan& plan, const RowList& rows);
  GrownTree describe(const Plan& plan, const RowList& rows);

 private:
  NodeRows reader() const { return {table_, *rows_, 0, nullptr}; }
  void lay_out() { node_.lay_out(rows_->data(), members_.data(), value_.data(), nullptr); }
  double loss_in(const Plan& plan, Index row) const;
  std::shared_ptr<const Test> retest(const Plan& plan);

  const BinnedTable& table_;
  const Targets& targets_;
  BinRules rules_;
  NodeTargets node_;
  Tallier tallier_;
  BinSearch search_;
  const RowList* rows_ = nullptr;
  std::vector<Member> members_;
  std::vector<double> value_, differences_, sums_;
};

}  // namespace splitwood
