// What the vector forms of a stable partition share.
#pragma once

#include "common/common.hpp"
#include "common/simd.hpp"

#ifdef SPLITWOOD_X86
#include <immintrin.h>

namespace splitwood {

// For each subset of a vector's eight lanes, the permutation that moves those lanes to the front.
alignas(32) inline constexpr auto packings = [] {
  std::array<std::array<std::int32_t, 8>, 256> table{};
  for (int lanes = 0; lanes < 256; ++lanes) {
    for (int lane = 0, packed = 0; lane < 8; ++lane) {
      if (lanes >> lane & 1) table[lanes][packed++] = lane;
    }
  }
  return table;
}();

// Writes the items whose bits are set in `lanes`, and returns their end. It overwrites eight in all.
template <class Item>
[[gnu::target("avx2,popcnt")]] Item* store_packed(__m256i items, unsigned lanes, Item* output) {
  const __m256i order = _mm256_load_si256(reinterpret_cast<const __m256i*>(packings[lanes].data()));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(output), _mm256_permutevar8x32_epi32(items, order));
  return output + __builtin_popcount(lanes);
}

}  // namespace splitwood
#endif
