#include "predict/shap_codes.hpp"

namespace splitwood::shap {

CodedTable::CodedTable(std::span<const Column> columns, Index rows)
    : columns_(columns),
      rows_(rows),
      thresholds_(columns.size()),
      ranks_(columns.size()),
      with_categories_(columns.size()) {}

void CodedTable::add_thresholds(const TreePredictor& predictor, std::span<const std::int32_t> places) {
  const Splits& splits = predictor.splits();
  for (Index node = 0; node < predictor.nodes(); ++node) {
    if (predictor.children(node) == 0) continue;
    const Index column = places[predictor.input(node)];
    if (has_categories(splits.kind[node])) {
      with_categories_[column] = true;
    } else if (!std::isnan(splits.threshold[node])) {
      thresholds_[column].push_back(splits.threshold[node]);
    }
  }
}

void CodedTable::encode(int threads) {
  parallel_for(std::ssize(columns_), threads, [&](Index column, int) {
    std::vector<double>& own = thresholds_[column];
    std::ranges::sort(own);
    own.erase(std::unique(own.begin(), own.end()), own.end());
    own.resize(std::min<Index>(std::ssize(own), highest));
    ranks_[column] = ThresholdRanks(own);
    own.push_back(infinity);  // so that every number has a place
  });
  codes_.resize(blocks_of(rows_) * columns_.size());
  lowest_.resize(codes_.size());
  for_each_block(rows_, threads, [&](Index block, int) {
    for (Index column = 0; column < std::ssize(columns_); ++column)
      lowest_[place(column, block)] =
          std::ranges::min(codes_[place(column, block)] = encode_block(column, block));
  });
}

ByRow<CodedTable::Code> CodedTable::encode_block(Index column, Index block) const {
  ByRow<double> values{};
  columns_[column].read(block * block_rows, rows_in(block, rows_), values.data());
  ByRow<Code> codes{};
  if (with_categories_[column]) {
    for (Index row = 0; row < block_rows; ++row)
      codes[row] = values[row] >= 0 && values[row] <= highest ? static_cast<Code>(values[row]) : other;
  } else {
    ByRow<std::uint32_t> ranks;
    ranks_[column].count_below(values.data(), block_rows, ranks.data());
    for (Index row = 0; row < block_rows; ++row) codes[row] = static_cast<Code>(ranks[row]);
  }
  for (Index row = 0; row < block_rows; ++row) codes[row] = std::isnan(values[row]) ? missing : codes[row];
  return codes;
}

std::optional<CodedTable::Code> CodedTable::code_of(Index column, double threshold) const {
  if (with_categories_[column]) {
    if (!(threshold >= 0)) return {};
    return static_cast<Code>(std::min<double>(threshold, highest));
  }
  const std::vector<double>& thresholds = thresholds_[column];
  const auto found = std::ranges::lower_bound(thresholds, threshold);
  return *found == threshold ? std::optional(static_cast<Code>(found - thresholds.begin())) : std::nullopt;
}

}  // namespace splitwood::shap
