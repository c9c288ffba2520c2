// Shuffles rows into folds without holding them all: a row's fold follows from its rank in its class.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// A keyed permutation of 0 to size - 1: a Feistel network, applied again until it lands within that.
inline Index shuffled(Index place, Index size, std::uint64_t seed) {
  int half = 1;
  while (Index{1} << 2 * half < size) ++half;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  do {
    std::uint64_t left = place >> half, right = place & mask;
    for (std::uint64_t round = 0; round < 3; ++round) {
      left ^= mix(seed, right << 3 | 2 * round) & mask;
      right ^= mix(seed, left << 3 | (2 * round + 1)) & mask;
    }
    place = static_cast<Index>(left << half | right);
  } while (place >= size);
  return place;
}

// Spreads each class evenly over `count` folds. By class, `ranks` counts the rows before these, and `sizes`
// counts all of them. Empty `labels` mean a single class.
inline void assign_folds(std::span<const std::int32_t> labels, std::vector<Index> ranks,
                         const std::vector<Index>& sizes, Index count, std::uint64_t seed,
                         std::span<std::int32_t> folds) {
  require(ranks.size() == sizes.size() && count > 0 && (labels.empty() || labels.size() == folds.size()),
          "the arrays differ in length");
  std::vector<Index> starts{0};
  for (const Index size : sizes) starts.push_back(starts.back() + size);
  for (Index row = 0; row < std::ssize(folds); ++row) {
    const Index label = labels.empty() ? 0 : labels[row];
    require(label >= 0 && label < std::ssize(sizes) && ranks[label] >= 0 && ranks[label] < sizes[label] &&
                sizes[label] <= most_rows,
            "a row is out of range");
    const Index place = starts[label] + shuffled(ranks[label]++, sizes[label], mix(seed, label));
    folds[row] = static_cast<std::int32_t>(place % count);
  }
}

}  // namespace splitwood
