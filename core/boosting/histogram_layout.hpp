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
  // Converts those of a column's bins that hold any row. The last of the `codes` is for missing values.
  void read(const Fixed* bins, Index codes, Histogram& output) const;
};

// Calls work.operator()<words>(), so that loops over a bin's words have a length that the compiler knows.
auto with_words(Index words, auto work) {
  return words == 2   ? work.template operator()<2>()
         : words == 4 ? work.template operator()<4>()
                      : work.template operator()<8>();
}

// Maps a binned table's codes to places in a histogram, and keeps them in row-major order.
class HistogramLayout {
 public:
  struct ColumnBins {
    std::int32_t feature, first_bin, codes;
    std::int32_t most_frequent;  // the code of the bin that building skips, or -1
    bool is_category;
  };
  // Neighbours in `columns`, whose histograms are built in one pass over the rows.
  struct Group {
    Index first, last, first_bin, last_bin;
  };
  // One thread's copy of some rows, rearranged so that a few columns at a time can take them all.
  struct Tile {
    RowVector<std::uint16_t> offsets;
    RowVector<Fixed> pairs;
  };

  // With `is_shared`, for several workers, the bins' places don't depend on this worker's rows.
  HistogramLayout(const BinnedTable& binned, bool is_shared, int threads);

  const BinnedTable& binned() const { return binned_; }
  Index bins() const { return bins_; }
  Index bins_per_row() const { return dense_columns_ + std::ssize(listed_bins_) / binned_.rows; }
  const ColumnBins& column(Index feature) const { return columns_[places_[feature]]; }
  std::span<const ColumnBins> columns(const Group& group) const {
    return {columns_.data() + group.first, columns_.data() + group.last};
  }
  // Divides the columns into groups that this many threads can share evenly.
  std::vector<Group> groups(Index threads) const;

  Group all_columns() const { return {0, std::ssize(columns_), 0, bins_}; }

  // Calls visit(bin) for each of the row's bins in the group, except a column's `most_frequent`.
  void for_each_bin(const Group& group, Index row, auto visit) const {
    for (Index place = group.first; place < std::min(group.last, dense_columns_); ++place)
      visit(columns_[place].first_bin + by_row_[row * row_bytes_ + place]);
    if (group.last <= dense_columns_) return;
    const std::uint32_t *bin = listed_bins_.data() + row_starts_[row], *const end = listed_bins_.data() +
                                                                                    row_starts_[row + 1];
    if (group.first > dense_columns_) bin = std::lower_bound(bin, end, group.first_bin);
    for (; bin != end && *bin < group.last_bin; ++bin) visit(*bin);
  }

  // Adds the ascending rows' gradient `pairs`, which are by row, to the group's bins.
  void add_rows(const Group& group, std::span<const std::int32_t> rows, const Fixed* pairs, Index words,
                Tile& tile, Fixed* histogram) const;

  // Fills in the column's most frequent bin, in a histogram whose rows add up to `total`. Returns its bins.
  template <Index words>
  static const Fixed* complete(const ColumnBins& column, Fixed* histogram, const Fixed* total) {
    Fixed* const bins = histogram + column.first_bin * words;
    if (column.most_frequent < 0) return bins;
    Fixed rest[words];
    for (Index word = 0; word < words; ++word)
      rest[word] = total[word] + bins[column.most_frequent * words + word];
    for (Index code = 0; code < column.codes; ++code) {
      for (Index word = 0; word < words; ++word) rest[word] -= bins[code * words + word];
    }
    std::copy_n(rest, words, bins + column.most_frequent * words);
    return bins;
  }

 private:
  void lay_out_rows(int threads);
  void list_bins();
  template <Index words>
  void add_dense(const Group& group, std::span<const std::int32_t> rows, const Fixed* pairs, Tile& tile,
                 Fixed* histogram) const;
  template <Index words>
  void add_listed(const Group& group, std::span<const std::int32_t> rows, const Fixed* pairs,
                  Fixed* histogram) const;

  const BinnedTable& binned_;
  std::vector<ColumnBins> columns_;   // in the order of their bins
  std::vector<std::int32_t> places_;  // in `columns_`, by feature
  Index bins_ = 0;
  // The first columns are dense: they have a byte in every row.
  Index dense_columns_ = 0;
  const std::uint8_t* by_row_ = nullptr;
  RowVector<std::uint8_t> copied_;  // empty if the columns are row-major already
  Index row_bytes_ = 0;
  // A row lists its bins in the other columns, except the most frequent ones.
  RowVector<std::uint32_t> listed_bins_;
  RowVector<Index> row_starts_;  // by row
};

}  // namespace splitwood
