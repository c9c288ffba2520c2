// The best two-way split of one column, from its histogram alone. It follows the rules of ColumnSearch.
#pragma once

#include "any_criterion.hpp"
#include "hist/histogram.hpp"
#include "split/category_order.hpp"
#include "split/params.hpp"
#include "tree/splits.hpp"

namespace splitwood {

// Soft thresholding, as an L1 penalty does to a sum of gradients.
inline double soft_threshold(double sum, double l1) {
  return std::copysign(std::max(std::abs(sum) - l1, 0.0), sum);
}

struct BinParams {
  Criterion criterion = SquaredError();
  Index min_leaf_rows = 1;  // more than 1 needs histograms that count their rows
  double min_leaf_weight = 0;
  double category_penalty = 0;
  Index most_categories_by_subset = few_categories;
  double l1 = 0, l2 = 0;  // boosting moves each gradient sum l1 toward 0, and adds l2 to the hessian sum
  bool is_boosted = false;
};

struct NodeSums {
  Node node;                  // the search reads its size, loss, chance gain and bounds
  std::vector<double> total;  // all the stats of a bin, for the whole node
  double scale = 1;           // turns a rise in proxy gain into a gain
  double centre = 0;          // a branch predicts this plus its last sum over its weight
};

struct BinChoice {
  double score = -infinity, gain = 0;  // after and before the penalty for many categories
  Index cut = 0;                       // all the known bins if the question is "is it missing?"
  std::int32_t missing_branch = not_seen;
  std::vector<std::uint8_t> branches;  // by bin, for a split between categories; else empty
};

// Each thread has its own. A call that beats `best` by more than a tie replaces it, and returns true.
class SplitSearch {
 public:
  explicit SplitSearch(const BinParams& params) : params_(params) {}

  bool try_thresholds(const Histogram& histogram, const NodeSums& sums, CutRange range, BinChoice& best);
  bool try_categories(const Histogram& histogram, const NodeSums& sums, BinChoice& best);
  bool try_random_categories(const Histogram& histogram, const NodeSums& sums, std::uint64_t seed,
                             BinChoice& best);

 private:
  CutRange narrow(const Histogram& histogram, const NodeSums& sums, CutRange range, bool missing_first) const;
  double sweep(const Histogram& histogram, const NodeSums& sums, CutRange& range, bool missing_first);
  template <class Policy>
  double sweep_both_sides(const Histogram& histogram, const NodeSums& sums, CutRange range,
                          bool missing_first);
  Index locate(const NodeSums& sums, CutRange range, double gain) const;
  Index discount_end_cuts(const Histogram& histogram, const NodeSums& sums, CutRange range,
                          bool missing_first, Index best_cut) const;
  void list_categories(const Histogram& histogram, const NodeSums& sums);
  bool try_order(const Histogram& histogram, const NodeSums& sums, CutRange range, const Grouping& grouping,
                 BinChoice& best);

  BinParams params_;
  std::vector<double> gains_, left_, right_, shrunk_, predictions_;
  CategoryOrder categories_;
  Histogram reordered_;
};

// Returns the choice as a split of `column`, whose threshold lies near `preferred` (NaN for halfway).
Split describe_choice(const BinChoice& choice, const Histogram& histogram, const BinnedColumn& column,
                      double preferred);

}  // namespace splitwood
