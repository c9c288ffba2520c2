// The histogram of one column at one node. It lists only the bins that hold any row.
#pragma once

#include "data/binned_table.hpp"

namespace splitwood {

struct Histogram {
  // A bin's stats are its rows' weight and `width` weighted sums of their targets. Unless the histogram has
  // sums only, the number of rows and the weighted sum of their relative errors follow.
  Index width = 1, stride = 2;
  Index size = 0;
  bool has_missing = false;  // if so, the last bin holds the missing values
  std::vector<double> bins;  // size x stride
  std::vector<Code> codes;   // ascending
  // If `by_value`, each bin holds just one distinct value, which is listed here.
  bool by_value = false;
  std::vector<double> values;

  static Index stride_for(Index width, bool sums_only) { return sums_only ? width + 1 : width + 3; }

  void reset(Index sums, bool sums_only, Index most_bins) {
    width = sums;
    stride = stride_for(sums, sums_only);
    size = 0;
    has_missing = by_value = false;
    ensure_size(bins, most_bins * stride);
    ensure_size(codes, most_bins);
  }

  bool has_sums_only() const { return stride == width + 1; }
  Index known() const { return size - has_missing; }
  double* stats(Index bin) { return bins.data() + bin * stride; }
  const double* stats(Index bin) const { return bins.data() + bin * stride; }
  void add_to(Index bin, double* sums) const {
    for (Index stat = 0; stat <= width; ++stat) sums[stat] += stats(bin)[stat];
  }
  double weight(Index bin) const { return stats(bin)[0]; }
  double rows(Index bin) const { return stats(bin)[width + 1]; }
  double relative_error(Index bin) const { return stats(bin)[width + 2]; }
};

}  // namespace splitwood
