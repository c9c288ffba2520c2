// Bins columns that store few values, many in one call. Python would spend longer on each than its values
// take. The bins are those that splitwood.data.bins.find_bins gives.
#pragma once

#include <optional>

#include "data/binned_table.hpp"

namespace splitwood {

// What a row does for the choice of bins.
enum class RowUse : std::uint8_t { none, counted, sampled };

struct BinningRules {
  std::span<const RowUse> uses;  // by row
  Index most_bins;
  Index few_values;  // a column with more distinct values takes its edges from the sampled rows, if any
};

// None of the columns may be categorical.
std::vector<std::optional<BinnedColumn>> bin_short_columns(std::span<const Column> columns,
                                                           const BinningRules& rules, int threads);

}  // namespace splitwood
