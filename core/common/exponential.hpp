// exp and log in plain arithmetic. Unlike the C library's they vectorise, and give the same bits everywhere.
#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

namespace splitwood {

// The relative error is below 1e-13. The argument is first clamped to +-700.
inline double quick_exp(double x) {
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = x < -700 ? -700 : x > 700 ? 700 : x;
  const double shifted = x * std::numbers::log2e + rounder,
               rest = x - (shifted - rounder) * std::numbers::ln2;
  const double squared = rest * rest;
  // Taylor's series, with its even and odd terms side by side.
  double even = 1.0 / 3628800, odd = 1.0 / 39916800;
  even = (((even * squared + 1.0 / 40320) * squared + 1.0 / 720) * squared + 1.0 / 24) * squared + 0.5;
  odd = (((odd * squared + 1.0 / 362880) * squared + 1.0 / 5040) * squared + 1.0 / 120) * squared + 1.0 / 6;
  const double series = 1 + rest + squared * (even + odd * rest);
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(series) +
                               (std::bit_cast<std::uint64_t>(shifted) << 52));
}

// The error is below 1e-13 for a positive normal number.
inline double quick_log(double x) {
  constexpr auto lowest = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2),
                 one = std::bit_cast<std::uint64_t>(1.0);
  const std::uint64_t bits = std::bit_cast<std::uint64_t>(x), biased = (bits + one - lowest) >> 52;
  const double power = std::bit_cast<double>(biased | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  // What is left lies within a factor of root 2 of 1, and its log is 2 atanh(ratio).
  const double rest = std::bit_cast<double>(bits + one - (biased << 52));
  const double ratio = (rest - 1) / (rest + 1), squared = ratio * ratio;
  double series = ((1.0 / 15 * squared + 1.0 / 13) * squared + 1.0 / 11) * squared + 1.0 / 9;
  series = (((series * squared + 1.0 / 7) * squared + 1.0 / 5) * squared + 1.0 / 3) * squared + 1;
  return power * std::numbers::ln2 + 2 * ratio * series;
}

}  // namespace splitwood
