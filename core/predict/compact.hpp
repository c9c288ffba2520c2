// Predicts with many two-way trees, in the layout of compact_nodes.hpp.
#pragma once

#include <mutex>

#include "data/threshold_ranks.hpp"
#include "predict/threshold_numbers.hpp"
#include "predict/tree_tops.hpp"
#include "tree/splits.hpp"

namespace splitwood {

// Any number of threads may use one, once it is finished.
class CompactTrees {
 public:
  // `categories` is each column's number of them, `width` is how many values a leaf has, and `nodes` is how
  // many all the trees have.
  CompactTrees(std::vector<Kind> kinds, std::vector<Index> categories, Index width, Index nodes);

  // These return false if the trees don't fit the layout. A row that a split has no branch for takes the
  // heavier one, by the nodes' `weights`. `values` must outlive this, and start with those of the tree's
  // leaves.
  bool add(Splits& splits, std::span<const double> weights, std::span<const double> values);
  bool finish();

  // The columns that the trees test, ascending. The calls below take these and no others.
  const std::vector<std::int32_t>& features() const { return features_; }
  Index width() const { return width_; }
  Index size() const { return std::ssize(nodes_.trees); }

  // Adds the trees in order to `sums`, which is rows x width.
  void add_values(std::span<const Column> columns, Index rows, int threads, double* sums) const;
  // The same for trees of one value a leaf, each of which adds to one of the `scores`. `sums` is scores x
  // rows.
  void add_to_scores(std::span<const Column> columns, Index rows, int threads,
                     std::span<const std::int32_t> scores, double* sums) const;
  // Writes `leaves`, which is trees x rows.
  void find_leaves(std::span<const Column> columns, Index rows, int threads, std::int32_t* leaves) const;

 private:
  // A column with more thresholds than a code can rank has several code columns.
  struct InputColumn {
    ThresholdRanks thresholds;
    Index code_columns = 0;
  };
  // Only many rows need the tops, so the first such call makes them.
  struct LazyTops {
    std::once_flag once;
    std::unique_ptr<TreeTops> made;
  };

  bool add_split(const Splits& splits, Index node, bool second_is_heavier, Index place);
  bool add_category_bits(const Splits& splits, Index node, bool second_is_heavier, Index place);
  bool add_category_list(const Splits& splits, Index node, bool second_is_heavier, Index place);
  Index code_columns() const { return std::ssize(nodes_.code_counts); }
  const TreeTops& tops() const;
  bool encode(std::span<const Column> columns, Index begin, Index rows, Index stride, ShortCode* codes) const;
  template <class Found>
  void add_found(const Found& found, double* sums) const;
  template <class Use>
  void traverse_by_row(std::span<const Column> columns, Index rows, Use use) const;
  template <class Use>
  void traverse_all(std::span<const Column> columns, Index rows, int threads, Use use) const;

  std::vector<Kind> kinds_;
  std::vector<Index> categories_;
  Index width_;
  CompactNodes nodes_;
  std::unique_ptr<LazyTops> tops_ = std::make_unique<LazyTops>();
  std::vector<std::int32_t> features_;
  std::vector<InputColumn> inputs_;  // by column
  Index nodes_added_ = 0, leaves_ = 0, keys_ = 0;
  // Until `finish`: the distinct thresholds, with 0 for any set of categories, and each split's number.
  ThresholdNumbers numbers_;
  std::vector<std::uint32_t> waiting_;
};

}  // namespace splitwood
