// An upper bound on the proxy gain of a column's best threshold, in a tenth of the time of the exact search.
// Only the few columns whose bounds reach the best split so far need that search, so trees stay the same.
#pragma once

#include "boosting/histogram_layout.hpp"

namespace splitwood {

// It sweeps in single precision, on the upper half of each fixed-point sum, and rounds in the gain's favour.
class GainBound {
 public:
  GainBound(const FixedPointFormat& format, const Fixed* total, Index min_leaf_rows, double l2);

  // `bins` is one column of a histogram, and ends with its missing values. Returns 0 if no cut is allowed.
  double proxy_gain(const Fixed* bins, Index codes) const;

 private:
  template <Index words>
  float sweep(const Fixed* bins, Index size, const Fixed* start) const;

  Index words_;
  std::int32_t count_mask_, fewest_rows_, most_rows_;
  std::int32_t totals_[8];
  float l2_;
  double unit_;  // of the sweep's result; infinite if it can't be used
};

}  // namespace splitwood
