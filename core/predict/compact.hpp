// Many two-way trees, laid out for prediction.
//
// Each value of a row is first replaced by a 16-bit code: its rank among the thresholds that the trees use
// on its column, or its category. A step down a tree is then one integer comparison, at any precision.
#pragma once

#include <unordered_map>

#include "tree/splits.hpp"

namespace splitwood {

// Immutable once finished, so any number of threads may use one.
class CompactTrees {
 public:
  // `categories` is each column's number of them, and `width` is how many values a node has.
  CompactTrees(std::vector<Kind> kinds, std::vector<Index> categories, Index width);

  // These return false if the trees don't fit the layout. A row that a split has no branch for takes the
  // heavier one, by the nodes' `weights`.
  bool add(Splits splits, std::span<const double> weights, const double* values);
  bool finish();

  // The columns that the trees test, ascending. The calls below take these and no others.
  const std::vector<std::int32_t>& features() const { return features_; }
  Index width() const { return width_; }
  Index size() const { return std::ssize(trees_); }

  // Adds the trees in order to `sums`, which is rows x width.
  void add_values(std::span<const Column> columns, Index rows, int threads, double* sums) const;
  // Writes `leaves`, which is trees x rows.
  void find_leaves(std::span<const Column> columns, Index rows, int threads, std::int32_t* leaves) const;

  using ShortCode = std::uint16_t;

  // A row takes the second branch if its code in `code_column` is above `limit`. A leaf leads to itself.
  struct CompactNode {
    ShortCode code_column, limit;
    std::uint32_t first_child;
  };

 private:
  struct CompactTree {
    std::vector<CompactNode> steps;
    // By node. A row also takes the second branch if the bit of `bits_` at this place plus its code is set.
    // That serves both categories and missing values.
    std::vector<std::uint32_t> first_bits;
    const double* values;
    bool tests_categories = false;
    std::vector<ShortCode> top_splits;  // the first splits, which vectors take all rows through at once
  };
  // A column with more thresholds than a code can rank has several code columns.
  struct InputColumn {
    std::vector<double> thresholds;
    Index first_code_column = 0, code_columns = 0;
  };
  struct PendingSplit {
    std::int32_t feature, threshold;  // the threshold's number in `numbers_`, or negative
  };

  bool add_category_bits(const Splits& splits, Index node, bool second_is_heavier, CompactTree& tree);
  bool encode(std::span<const Column> columns, Index begin, Index rows, ShortCode* tile) const;
  void traverse(const CompactTree& tree, const ShortCode* tile, Index rows, bool has_missing,
                std::uint32_t* nodes) const;
  template <class Use>
  void traverse_one_row(const ShortCode* codes, Use use) const;
  template <class Use>
  void traverse_all(std::span<const Column> columns, Index rows, int threads, Use use) const;

  std::vector<Kind> kinds_;
  std::vector<Index> categories_;
  Index width_;
  std::vector<CompactTree> trees_;
  std::vector<std::uint8_t> bits_;
  std::vector<std::int32_t> features_;
  std::vector<InputColumn> inputs_;  // by column
  Index code_columns_ = 0, nodes_ = 0, keys_ = 0;
  // Until `finish`: each column's thresholds, numbered as they came, and each split's.
  std::vector<std::unordered_map<double, std::int32_t>> numbers_;
  std::vector<PendingSplit> waiting_;
};

// The two reserved codes. Category 0 follows them.
inline constexpr CompactTrees::ShortCode nan_code = 0, unseen_code = 1;
inline constexpr Index most_ranks = 0xfffd, no_limit = 0xffff;
// The offsets in `bits_` for a split with no category set. The first has one bit set: the missing code's.
inline constexpr std::uint32_t missing_goes_second = 7, missing_goes_first = 8;

}  // namespace splitwood
