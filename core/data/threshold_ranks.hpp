// Ranks numbers among a column's thresholds.
#pragma once

#include "common/common.hpp"
#include "common/simd.hpp"

namespace splitwood {

// The thresholds' range is cut into equal buckets, so only the few in a value's own bucket are left to
// bisect. Rounding can't mislead it, since a greater number never gets an earlier bucket.
class ThresholdRanks {
 public:
  ThresholdRanks() : ThresholdRanks(std::vector<double>()) {}
  explicit ThresholdRanks(std::vector<double> ascending)
      : thresholds_(std::move(ascending)), before_(buckets_per_threshold * thresholds_.size() + 1) {
    if (thresholds_.empty()) return;
    // The outermost are often far out, or infinite.
    const std::size_t count = thresholds_.size(), margin = (count + 61) / 64;
    last_bucket_ = static_cast<double>(std::min<std::size_t>(before_.size() - 2, most_rows));
    lowest_ = thresholds_[margin];
    scale_ = last_bucket_ / (thresholds_[count - 1 - margin] - lowest_);
    if (!std::isnormal(scale_)) lowest_ = 0, scale_ = 1;
    for (const double threshold : thresholds_) ++before_[bucket(threshold) + 1];
    first_step_ = std::bit_floor(std::ranges::max(before_));
    std::partial_sum(before_.begin(), before_.end(), before_.begin());
    thresholds_.resize(count + 2 * first_step_, infinity);
  }

  // Counts the thresholds below each value. NaN has none.
  void count_below(const double* values, Index size, std::uint32_t* __restrict counts) const {
    vectorised([=, this] {
      for (Index row = 0; row < size; ++row) counts[row] = bucket(values[row]);
    });
    for (Index row = 0; row < size; ++row) counts[row] = before_[counts[row]];
    for (std::uint32_t step = first_step_; step > 0; step /= 2) {
      const double* const middles = thresholds_.data() + step - 1;
      for (Index row = 0; row < size; ++row) counts[row] += values[row] > middles[counts[row]] ? step : 0;
    }
  }

 private:
  static constexpr std::size_t buckets_per_threshold = 4;

  std::int32_t bucket(double value) const {
    return static_cast<std::int32_t>(std::min(last_bucket_, std::max(0.0, (value - lowest_) * scale_)));
  }

  std::vector<double> thresholds_;
  std::vector<std::uint32_t> before_;  // by bucket, how many thresholds are in earlier ones
  double lowest_ = 0, scale_ = 0, last_bucket_ = 0;
  std::uint32_t first_step_ = 0;
};

}  // namespace splitwood
