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

// Writes for each value how many of the ascending `edges` are below it; 0 for a missing value.
void count_below(std::span<const double> edges, std::span<const double> values, std::uint32_t* counts);

// Shortens that search for a long column. A value's leading bits pick a cell, which holds few of the edges.
// The cells are even within a power of two, and so suit both narrow and skewed columns.
class EdgeIndex {
 public:
  // `values` is about how many will be looked up. The edges must last.
  EdgeIndex(std::span<const double> edges, Index values);

  // A missing value's count is at most the number of edges.
  void count_below(std::span<const double> values, std::uint32_t* counts) const;

 private:
  static std::uint32_t key_of(double value) { return ordered_bits<std::uint32_t>(static_cast<float>(value)); }
  std::uint32_t cell_of(double value) const {
    return (std::min(std::max(key_of(value), lowest_), highest_) - lowest_) >> shift_;
  }

  std::span<const double> edges_;
  std::uint32_t lowest_ = 0, highest_ = 0;
  int shift_ = 0;
  Index window_ = 0;                   // the most edges in one cell
  std::vector<std::uint32_t> firsts_;  // by cell, where its search starts; empty if it wouldn't pay
};

}  // namespace splitwood
