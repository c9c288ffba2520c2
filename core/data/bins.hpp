// Divides a column's values into bins.
#pragma once

#include "data/column.hpp"

namespace splitwood {

// Bin b holds the values above edges[b - 1] and up to edges[b].
struct Bins {
  std::vector<double> edges;
  std::vector<double> lowest, highest;  // the range of the training values in each bin

  Index size() const { return std::ssize(lowest); }
  bool is_mixed(Index bin) const { return lowest[bin] < highest[bin]; }
};

// `sorted` holds `size` values, with missing ones last. Each stands for one row, or for `counts[i]` rows.
Bins choose_bins(const Column& sorted, Index size, const std::int64_t* counts, Index most_bins);

// Widens the bins' ranges to hold `size` more values.
void widen_bins(Bins& bins, const Column& values, Index size);

}  // namespace splitwood
