// All that a binned search knows of one column at one node: sums for each bin that holds any row.
#pragma once

#include "data/binned_table.hpp"

namespace splitwood {

struct Histogram {
  // A cell is the rows' weight, `width` weighted sums of their targets, and unless the tally is lean their
  // number and their weighted difficulty (see Scanner).
  Index width = 1, stride = 2;
  Index size = 0;
  bool has_missing = false;  // as the last bin
  std::vector<double> cells;
  std::vector<Code> codes;  // ascending
  // If `by_value`, bins were divided until each held one of these.
  bool by_value = false;
  std::vector<double> values;

  static Index stride_for(Index width, bool lean) { return lean ? width + 1 : width + 3; }

  void reset(Index sums, bool lean, Index most_bins) {
    width = sums;
    stride = stride_for(sums, lean);
    size = 0;
    has_missing = by_value = false;
    ensure_size(cells, most_bins * stride);
    ensure_size(codes, most_bins);
  }

  bool is_lean() const { return stride == width + 1; }
  Index known() const { return size - has_missing; }
  double* cell(Index bin) { return cells.data() + bin * stride; }
  const double* cell(Index bin) const { return cells.data() + bin * stride; }
  void add_to(Index bin, double* sums) const {
    for (Index part = 0; part <= width; ++part) sums[part] += cell(bin)[part];
  }
  double weight(Index bin) const { return cell(bin)[0]; }
  double rows(Index bin) const { return cell(bin)[width + 1]; }
  double difficulty(Index bin) const { return cell(bin)[width + 2]; }
};

}  // namespace splitwood
