// Sums that come out the same in any order, and so however the rows are partitioned.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// Returns the power of two in whose units `total` is below 2^bits.
inline double unit_for(double total, int bits) {
  return std::ldexp(1, std::ilogb(std::max(total, 1e-290)) + 1 - bits);
}

// Rounds terms to fixed point, so that doubles add them exactly while their sizes total about `bound`.
class Quantizer {
 public:
  Quantizer() = default;  // rounds nothing
  explicit Quantizer(double bound) : offset_(0x1.8p52 * unit_for(bound, 50)) {}
  double operator()(double term) const { return term + offset_ - offset_; }

 private:
  double offset_ = 0;
};

// The sum of up to 2^31 doubles, as base-2^32 digits with deferred carries. Two sums add digit by digit.
class ExactSum {
 public:
  static constexpr Index size = 69;  // digits; the last counts the terms that weren't finite

  void add(double term) {
    const auto bits = std::bit_cast<std::uint64_t>(term);
    const std::uint64_t exponent = bits >> 52 & 0x7ff, is_normal = exponent > 0;
    if (exponent == 0x7ff) return void(++digits_.back());
    const std::uint64_t mantissa = (bits << 12 >> 12) | is_normal << 52, position = exponent - is_normal;
    const std::uint64_t shift = position % 32, upper = mantissa >> (32 - shift);
    const std::int64_t sign = bits >> 63 ? -1 : 1;
    std::int64_t* const digits = &digits_[position / 32];
    digits[0] += sign * static_cast<std::uint32_t>(mantissa << shift);
    digits[1] += sign * static_cast<std::uint32_t>(upper);
    digits[2] += sign * static_cast<std::int64_t>(upper >> 32);
  }

  // The result is within a rounding or two of the true sum, and equal to it if a double can be.
  double value() const {
    if (digits_.back() != 0) return not_a_number;
    std::array<std::uint32_t, size - 1> carried;
    double sign = 1;
    if (!carry(1, carried)) carry(static_cast<std::int64_t>(sign = -1), carried);
    Index top = size - 2;
    while (top > 2 && carried[top] == 0) --top;
    const double leading = (carried[top] * 0x1p32 + carried[top - 1]) * 0x1p32 + carried[top - 2];
    return sign * std::ldexp(leading, static_cast<int>(32 * (top - 2) - 1074));
  }

 private:
  // Propagates the carries of the sum times `sign`, and returns false if that is negative.
  bool carry(std::int64_t sign, std::span<std::uint32_t> carried) const {
    std::int64_t rest = 0;
    for (Index place = 0; place < size - 1; ++place, rest >>= 32)
      carried[place] = static_cast<std::uint32_t>(rest += sign * digits_[place]);
    return rest == 0;
  }

  std::array<std::int64_t, size> digits_ = {};
};

}  // namespace splitwood
