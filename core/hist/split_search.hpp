// The best two-way split of one column, from its tally alone. It follows the same rules as Search.
#pragma once

#include "exact/search.hpp"
#include "hist/histogram.hpp"

namespace splitwood {

// A branch's purity, from its weight W and sums S. Gini and squared error both come down to squares.
enum class Purity {
  squares,   // the sum of S^2 / W
  entropy,   // the sum of S log2(S / W)
  poisson,   // the sum of S log(S / W), where no S may be 0
  majority,  // the largest S, which is the weight that a branch gets right
};

struct BinRules {
  Purity purity = Purity::squares;
  Index min_leaf_rows = 1;  // more than 1 needs tallies that aren't lean
  double min_leaf_weight = 0;
  double category_penalty = 0;
  Index most_categories_by_subset = few_categories;
  double l1 = 0, l2 = 0;  // for squares: each S is l1 nearer to 0, and l2 is added to W

  double shrunk(double sum) const { return std::copysign(std::max(std::abs(sum) - l1, 0.0), sum); }
};

struct NodeSums {
  Node node;                  // of which the search reads the size, loss, chance gain and bounds
  std::vector<double> total;  // a cell for all of its rows, never lean
  double scale = 1;           // turns a rise in purity into a gain
  double centre = 0;          // a branch predicts this plus its last sum over its weight
};

// The cuts to try on an ordered column: a cut sends that many of the known bins to the first branch.
struct CutRange {
  Index first, last;
  int direction = 0;  // as in Arrangement
};

struct BinChoice {
  double score = -infinity, gain = 0;  // after and before the charge for many levels
  Index cut = 0;                       // all the known bins if the question is "is it missing?"
  std::int32_t missing_branch = not_seen;
  std::vector<std::uint8_t> branches;  // by bin, for a split between levels; else empty
};

// One worker's. Each call replaces `best` and returns true if it finds a score that is higher and not tied.
class BinSearch {
 public:
  explicit BinSearch(const BinRules& rules) : rules_(rules) {}

  bool try_thresholds(const Histogram& histogram, const NodeSums& sums, CutRange range, BinChoice& best);
  bool try_categories(const Histogram& histogram, const NodeSums& sums, BinChoice& best);
  bool try_random_categories(const Histogram& histogram, const NodeSums& sums, std::uint64_t seed,
                             BinChoice& best);

 private:
  double purity(const double* cell, Index width) const;
  CutRange narrow(const Histogram& histogram, const NodeSums& sums, CutRange range, bool missing_first) const;
  double sweep(const Histogram& histogram, const NodeSums& sums, CutRange& range, bool missing_first);
  Index locate(const NodeSums& sums, CutRange range, double gain) const;
  void list_categories(const Histogram& histogram, const NodeSums& sums);
  bool try_order(const Histogram& histogram, const NodeSums& sums, CutRange range, const Grouping& grouping,
                 BinChoice& best);

  BinRules rules_;
  std::vector<double> gains_, left_, right_, predictions_;
  CategoryOrder categories_;
  Histogram arranged_;
};

// The choice as a split of `column`, whose threshold lies near `aim` (NaN for halfway).
Split describe_choice(const BinChoice& choice, const Histogram& histogram, const BinnedColumn& column,
                      double aim);

}  // namespace splitwood
