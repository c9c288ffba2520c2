// The columns in 16 bits a value, so that one instruction compares many rows. A number's code is its rank
// among the column's thresholds, and a category's is its own.
#pragma once

#include <optional>

#include "data/threshold_ranks.hpp"
#include "predict/shap_part.hpp"
#include "predict/tree_predictor.hpp"

namespace splitwood::shap {

class CodedTable {
 public:
  using Code = std::int16_t;
  static constexpr Code missing = -1, other = -2;  // a new category, or one that doesn't fit
  static constexpr Code highest = std::numeric_limits<Code>::max() - 1;

  CodedTable(std::span<const Column> columns, Index rows);
  // `places` gives each of the tree's inputs a column.
  void add_thresholds(const TreePredictor& predictor, std::span<const std::int32_t> places);
  void encode(int threads);

  Index rows() const { return rows_; }
  double value(Index column, Index row) const { return columns_[column][row]; }
  // Returns the highest code of the values up to the threshold, if codes can tell them from the rest.
  std::optional<Code> code_of(Index column, double threshold) const;
  const ByRow<Code>& codes(Index column, Index block) const { return codes_[place(column, block)]; }
  Code lowest_code(Index column, Index block) const { return lowest_[place(column, block)]; }

 private:
  Index place(Index column, Index block) const { return block * std::ssize(columns_) + column; }
  ByRow<Code> encode_block(Index column, Index block) const;

  std::span<const Column> columns_;
  Index rows_;
  std::vector<std::vector<double>> thresholds_;
  std::vector<ThresholdRanks> ranks_;
  std::vector<bool> with_categories_;
  RowVector<ByRow<Code>> codes_;
  std::vector<Code> lowest_;
};

}  // namespace splitwood::shap
