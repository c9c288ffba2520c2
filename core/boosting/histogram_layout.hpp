// Boosting builds the histograms of all a node's columns at once, in one array of fixed-point bins.
//
// Integer sums come out the same in any order, so threads and workers may divide the rows at will, and a
// child's histogram is exactly its parent's less its sibling's.
#pragma once

#include "hist/histogram.hpp"

namespace splitwood {

using Fixed = std::int64_t;

// The fixed-point format of a bin. Word 0 packs the hessian sum (high bits) and the row count (low bits).
// Words 1 to `gradients` are sums of negative gradients.
struct FixedPointFormat {
  Index gradients = 1, words = 2;  // `words` is 2, 4 or 8
  int count_bits = 0;
  double hessian = 1, gradient = 1;  // what 1 in fixed point stands for

  Index rows(const Fixed* stats) const { return stats[0] & ((Fixed{1} << count_bits) - 1); }
  // Writes a bin's words as the stats of a Histogram. The hessian serves as weight and as relative error.
  void convert(const Fixed* stats, Index width, double* output) const {
    output[0] = output[width + 2] = static_cast<double>(stats[0] >> count_bits) * hessian;
    for (Index word = 1; word <= width; ++word) output[word] = static_cast<double>(stats[word]) * gradient;
    output[width + 1] = static_cast<double>(rows(stats));
  }
};

// Maps a binned table's codes to places in a histogram, and keeps them in row-major order.
class HistogramLayout {
 public:
  // With `is_shared`, for several workers, the bins' places don't depend on this worker's rows.
  HistogramLayout(const BinnedTable& binned, bool is_shared, int threads);

  const BinnedTable& binned() const { return binned_; }
  Index bins() const { return group_starts_.back(); }
  Index first_bin(Index feature) const { return first_bins_[feature]; }
  // A group is a set of columns whose histograms are built in one pass over the rows.
  Index groups() const { return std::ssize(group_starts_) - 1; }
  Index bins_per_row() const { return std::ssize(dense_starts_) + std::ssize(listed_bins_) / binned_.rows; }

  // Overwrites that group's bins with the sums of these rows' gradient `pairs`, which are by row.
  void build_histograms(Index group, std::span<const std::int32_t> rows, const Fixed* pairs, Index words,
                        Fixed* histogram) const;

  // Reads one column of a histogram whose rows add up to `total`, first filling in its most frequent bin.
  void read(Index feature, Fixed* histogram, const Fixed* total, const FixedPointFormat& format,
            Histogram& output) const;

 private:
  void lay_out_rows(std::span<const BinnedColumn* const> columns, int threads);
  void list_bins(std::span<const Index> features);
  template <Index words>
  void build_group(Index group, std::span<const std::int32_t> rows, const Fixed* pairs,
                   Fixed* histogram) const;

  const BinnedTable& binned_;
  std::vector<Index> first_bins_, group_starts_;
  // Dense columns have a byte in every row.
  std::vector<Index> dense_starts_;
  const std::uint8_t* by_row_ = nullptr;
  RowVector<std::uint8_t> copied_;  // empty if the columns are row-major already
  Index row_bytes_ = 0;
  bool is_padded_;  // to equal widths, which spares looking up where a column's bins start
  // The other columns are the last group. A row lists its bins in those, except the most frequent ones.
  std::vector<Index> most_frequent_bins_;  // by column; -1 for a dense one
  RowVector<std::uint32_t> listed_bins_;
  RowVector<Index> row_starts_;  // by row
};

}  // namespace splitwood
