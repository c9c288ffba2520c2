// Boosting tallies all columns of a node at once, in fixed point.
//
// A histogram has a cell for each bin of each column. Integer sums come out the same in any order, so
// threads and shards may share out the rows at will, and a child is exactly its parent less its sibling.
#pragma once

#include "hist/histogram.hpp"

namespace splitwood {

using Fixed = std::int64_t;

// What a cell's lanes stand for. The first holds a count of rows, below their curvature; the others pulls.
struct Units {
  Index gradients = 1, statistics = 2;  // the latter 2, 4 or 8
  int count_bits = 0;
  double hessian = 1, gradient = 1;

  Index rows(const Fixed* cell) const { return cell[0] & ((Fixed{1} << count_bits) - 1); }
  // As a cell of a Tally that isn't lean.
  void convert(const Fixed* cell, Index width, double* output) const {
    output[0] = output[width + 2] = static_cast<double>(cell[0] >> count_bits) * hessian;
    for (Index statistic = 1; statistic <= width; ++statistic)
      output[statistic] = static_cast<double>(cell[statistic]) * gradient;
    output[width + 1] = static_cast<double>(rows(cell));
  }
};

// A binned table's codes as places in a histogram, a row at a time.
class HistogramLayout {
 public:
  // If it `is_shared` with peers, the cells' places don't depend on its rows.
  HistogramLayout(const BinnedTable& binned, bool is_shared, int threads);

  const BinnedTable& binned() const { return binned_; }
  Index cells() const { return part_cells_.back(); }
  Index first_cell(Index feature) const { return first_cells_[feature]; }
  // Parts are sets of columns that can be tallied side by side.
  Index parts() const { return std::ssize(part_cells_) - 1; }
  Index cells_per_row() const { return std::ssize(dense_cells_) + std::ssize(entries_) / binned_.rows; }

  // Overwrites that part of the histogram with the sums of these rows' `amounts`, which are by row.
  void build_histograms(Index part, std::span<const std::int32_t> rows, const Fixed* amounts,
                        Index statistics, Fixed* histogram) const;

  // One column of a histogram whose rows add up to `total`. It first fills in the column's usual bin.
  void read(Index feature, Fixed* histogram, const Fixed* total, const Units& units, Histogram& output) const;

 private:
  void lay_out_rows(std::span<const BinnedColumn* const> columns, int threads);
  void list_entries(std::span<const Index> features);
  template <Index statistics>
  void build_group(Index part, std::span<const std::int32_t> rows, const Fixed* amounts,
                   Fixed* histogram) const;

  const BinnedTable& binned_;
  std::vector<Index> first_cells_, part_cells_;
  // Most columns have a byte in every row.
  std::vector<Index> dense_cells_;
  const std::uint8_t* by_row_ = nullptr;
  RowVector<std::uint8_t> copied_;  // unless the columns lie a row at a time already
  Index row_bytes_ = 0;
  bool is_padded_;  // to 256 cells each, which spares looking up where a column's cells start
  // The others, which are the last part, list their cells for the rows outside their usual bin.
  std::vector<Index> usual_codes_;  // by column; -1 for the former
  RowVector<std::uint32_t> entries_;
  RowVector<Index> first_entries_;  // by row
};

}  // namespace splitwood
