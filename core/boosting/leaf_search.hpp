// The best split of a boosted tree's leaf, from its histogram.
#pragma once

#include "boosting/boosted_rows.hpp"
#include "boosting/gain_bound.hpp"
#include "hist/driver.hpp"
#include "hist/split_search.hpp"
#include "split/interactions.hpp"

namespace splitwood {

struct BoostParams {
  double learning_rate = 0.1;
  Index max_leaves = 31, max_depth = most_rows, min_leaf_rows = 1, min_split_rows = 2;
  double min_gain = 0;
  double l1 = 0, l2 = 0;
  double max_step = infinity;  // of a leaf, before the learning rate
  double row_share = 1;
  bool measures_out_of_bag = false;
  Index max_features = most_rows;
  // If a date wins among a node's sampled columns, search all the columns before splitting on it.
  bool checks_dates = false;
  // How often a column offers a node one threshold drawn at random, or one random set of categories.
  double random_cut_share = 0;
  double category_penalty = 0;
  // The best of n thresholds gains about log(n) chance gains by luck. This many times that is taken off.
  double threshold_penalty = 0;
  // A node of n rows moves only n / (n + this) of the way from its parent's step to its own.
  double path_smoothing = 0;
  // A node's value is rounded to this many significant bits of `step_unit`, which makes a smaller file.
  int step_bits = 53;
  double step_unit = 1;
  std::vector<int> monotonic_cst;  // as in SearchParams
  Interactions interactions;
};

struct BoostedNode : TreeNode<BoostedNode> {
  BinSums sums = {};
  double lowest = -infinity, highest = infinity;  // as in Node
  RowVector<Fixed> histogram = {};                // empty unless it is kept for the children
  // These describe its split.
  double gain = 0;
  BinSums first_sums = {};
  std::vector<std::uint8_t> branch_of_code = {};
};

// The columns that a leaf has drawn, each with a score that its best split can't exceed.
struct DrawnColumns {
  std::vector<std::int32_t> order;     // empty if all are drawn, in the table's order
  std::vector<double> bounds;          // by feature; NaN unless it is drawn
  std::optional<ColumnDraws> allowed;  // if interaction constraints bar some columns
};

// A search takes three steps, of which threads can share the second by groups of columns. Each has its own.
class alignas(128) LeafSearch {
 public:
  LeafSearch(const HistogramLayout& table, const BoostParams& params);

  void draw(const BoostedNode& leaf, DrawnColumns& drawn);
  void bound(BoostedNode& leaf, const RootSums& root, const HistogramLayout::Group& group,
             DrawnColumns& drawn);
  void choose(BoostedNode& leaf, const RootSums& root, DrawnColumns& drawn);

 private:
  ColumnDraws& draws_for(DrawnColumns& drawn) { return drawn.allowed ? *drawn.allowed : draws_; }
  void start(const BoostedNode& leaf, const RootSums& root);
  bool is_random(std::uint64_t seed) const;
  double penalised(double gain, Index cuts) const;
  template <Index words>
  double bound_column(const Fixed* bins, const HistogramLayout::ColumnBins& column, std::uint64_t seed,
                      const FixedPointFormat& format, const Fixed* total, const GainBound& quick);
  bool search_column(Index feature, std::uint64_t seed, double to_beat);
  void describe(BoostedNode& leaf, Index feature, const FixedPointFormat& format);

  const HistogramLayout& table_;
  const BoostParams& params_;
  SplitSearch search_;
  ColumnDraws draws_;
  Histogram histogram_, best_histogram_;
  NodeSums sums_;
  double unsplit_ = 0;  // the leaf's own proxy gain
  BinChoice choice_, best_;
};

}  // namespace splitwood
