// Numbers the distinct pairs of a column and a threshold, in the order in which they come.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// A hash table with open addressing. With std::unordered_map this was the slowest part of loading a model.
class ThresholdNumbers {
 public:
  struct Pair {
    std::int32_t feature;
    std::uint32_t number;
    double threshold;
  };

  // The threshold is neither NaN nor -0.
  std::uint32_t number_of(std::int32_t feature, double threshold) {
    std::uint32_t& slot = find(feature, threshold);
    if (slot != vacant) return slot;
    const auto number = slot = static_cast<std::uint32_t>(pairs_.size());
    pairs_.push_back({feature, number, threshold});
    if (4 * pairs_.size() > slots_.size()) {
      slots_.assign(2 * slots_.size(), vacant);
      for (const Pair& pair : pairs_) find(pair.feature, pair.threshold) = pair.number;
    }
    return number;
  }

  // Returns them by column and then by threshold.
  std::vector<Pair> sorted() && {
    std::ranges::sort(pairs_, {}, [](const Pair& pair) { return std::pair(pair.feature, pair.threshold); });
    return std::move(pairs_);
  }

 private:
  static constexpr std::uint32_t vacant = ~std::uint32_t{0};

  std::uint32_t& find(std::int32_t feature, double threshold) {
    for (std::size_t place = mix(std::bit_cast<std::uint64_t>(threshold), feature);; ++place) {
      std::uint32_t& slot = slots_[place & (slots_.size() - 1)];
      if (slot == vacant || (pairs_[slot].feature == feature && pairs_[slot].threshold == threshold))
        return slot;
    }
  }

  std::vector<std::uint32_t> slots_ = std::vector(1024, vacant);
  std::vector<Pair> pairs_;
};

}  // namespace splitwood
