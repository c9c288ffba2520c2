#include "boosting/gain_bound.hpp"

#include <cstring>

#include "common/simd.hpp"

namespace splitwood {
namespace {

constexpr Index steps_together = 4;
// Covers the roundings of single precision.
constexpr double margin = 1 + 2e-6;

}  // namespace

GainBound::GainBound(const FixedPointFormat& format, const Fixed* total, Index min_leaf_rows, double l2)
    : words_(format.words),
      count_mask_(static_cast<std::int32_t>((Fixed{1} << std::min(format.count_bits, 31)) - 1)),
      fewest_rows_(static_cast<std::int32_t>(std::min(min_leaf_rows, most_rows))),
      most_rows_(
          static_cast<std::int32_t>(std::clamp<Index>(format.rows(total) - min_leaf_rows, 0, most_rows))) {
  for (Index word = 0; word < words_; ++word) totals_[word] = static_cast<std::int32_t>(total[word] >> 32);
  const double hessian = std::ldexp(format.hessian, 32 - format.count_bits),
               gradient = format.gradient * 0x1p32;
  // No row's hessian is below the first limit, and the second keeps products finite.
  l2_ = static_cast<float>(std::clamp(l2 / hessian, 0x1p-32, 0x1p50));
  unit_ = format.count_bits > 31 ? infinity : margin * gradient / hessian * gradient;
}

#ifdef SPLITWOOD_SHUFFLES

// A gain doesn't say which side is which, so half of each vector sums from the first bin up and the other
// half from the last bin down, until they have met. `start` is added to the first bin.
template <Index words>
float GainBound::sweep(const Fixed* bins, Index size, const Fixed* start) const {
  using Two [[gnu::vector_size(16)]] = Fixed;
  using Four [[gnu::vector_size(32)]] = Fixed;
  using Halves [[gnu::vector_size(32)]] = std::int32_t;
  using Floats [[gnu::vector_size(32)]] = float;

  Four sums[words / 2];
  for (Index pair = 0; pair < words / 2; ++pair)
    sums[pair] = Four{start[2 * pair], start[2 * pair + 1], 0, 0};
  Floats best = {};
  for (Index step = 0; 2 * step < size - 1; step += steps_together) {
    Halves rows = {};
    Floats weights[2] = {}, squares[2] = {};
#pragma GCC unroll 4
    for (Index pair = 0; pair < words / 2; ++pair) {
      Halves at[steps_together];
#pragma GCC unroll 4
      for (Index k = 0; k < steps_together; ++k) {
        Two up, down;
        std::memcpy(&up, bins + (step + k) * words + 2 * pair, sizeof up);
        std::memcpy(&down, bins + (size - 1 - step - k) * words + 2 * pair, sizeof down);
        at[k] = (Halves)(sums[pair] += __builtin_shufflevector(up, down, 0, 1, 2, 3));
      }
      // A transposition, after which each vector has the same half of the same word at eight cuts.
      const Halves even[2] = {__builtin_shufflevector(at[0], at[1], 0, 8, 1, 9, 4, 12, 5, 13),
                              __builtin_shufflevector(at[2], at[3], 0, 8, 1, 9, 4, 12, 5, 13)},
                   odd[2] = {__builtin_shufflevector(at[0], at[1], 2, 10, 3, 11, 6, 14, 7, 15),
                             __builtin_shufflevector(at[2], at[3], 2, 10, 3, 11, 6, 14, 7, 15)};
      const Halves upper[2] = {__builtin_shufflevector(even[0], even[1], 2, 3, 10, 11, 6, 7, 14, 15),
                               __builtin_shufflevector(odd[0], odd[1], 2, 3, 10, 11, 6, 7, 14, 15)};
      if (pair == 0) {
        rows = __builtin_shufflevector(even[0], even[1], 0, 1, 8, 9, 4, 5, 12, 13) & count_mask_;
        const Halves rest = totals_[0] - 1 - upper[0];
        weights[0] = __builtin_convertvector(upper[0], Floats) + l2_;
        weights[1] = __builtin_convertvector(rest > 0 ? rest : 0, Floats) + l2_;
      }
#pragma GCC unroll 2
      for (Index word = pair == 0; word < 2; ++word) {
        const Halves sides[2] = {upper[word], totals_[2 * pair + word] - upper[word]};
#pragma GCC unroll 2
        for (Index side = 0; side < 2; ++side) {
          const Floats sum =
              __builtin_convertvector((sides[side] < 0 ? -sides[side] : sides[side]) + 1, Floats);
          squares[side] = pair == 0 ? sum * sum : squares[side] + sum * sum;
        }
      }
    }
    const Floats gains = (squares[0] * weights[1] + squares[1] * weights[0]) / (weights[0] * weights[1]);
    const auto allowed = (Floats)((Halves)gains & ~((rows < fewest_rows_) | (rows > most_rows_)));
    best = allowed > best ? allowed : best;
  }
  float highest = 0;
  for (Index lane = 0; lane < 8; ++lane) highest = std::max(highest, best[lane]);
  return highest;
}

double GainBound::proxy_gain(const Fixed* bins, Index codes) const {
  if (unit_ == infinity) return infinity;
  const auto sweep_as = [&]<Index words>(Index size, const Fixed* start) {
    if (size >= steps_together) return sweep<words>(bins, size, start);
    Fixed padded[steps_together * words] = {};
    for (Index bin = 0; bin < size; ++bin) std::memcpy(padded + bin * words, bins + bin * words, 8 * words);
    return sweep<words>(padded, steps_together, start);
  };
  const auto sweep_first = [&](Index size, const Fixed* start) {
    return with_words(words_, [&]<Index words> {
      return vectorised([&] { return sweep_as.template operator()<words>(size, start); });
    });
  };
  static constexpr Fixed nothing[8] = {};
  const Fixed* const missing = bins + (codes - 1) * words_;
  const float missing_last = sweep_first(codes, nothing);
  return unit_ * (*missing == 0 ? missing_last : std::max(missing_last, sweep_first(codes - 1, missing)));
}

#else

double GainBound::proxy_gain(const Fixed*, Index) const { return infinity; }

#endif

}  // namespace splitwood
