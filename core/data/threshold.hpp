// Thresholds that print briefly, so that the printed one can be the tested one.
#pragma once

#include "data/column.hpp"

namespace splitwood {

// Returns a finite threshold in [low, high), for two neighbouring values of a node. For numbers it is the
// shortest decimal within 1% of their distance from the midpoint; for dates, the roundest moment near it.
double threshold_between(double low, double high, Kind kind, bool single_precision);

// Returns the midpoint plus its possible rounding error, so that a value on the midpoint goes left.
double just_past_midpoint(double low, double high, bool single_precision);

// Returns the point at `share` of the range of `count` ascending values. An infinite end would swallow the
// range, so it gets a fixed part of the shares, and the finite values keep the rest.
template <class Values>
double point_in_range(Values value, Index count, double share) {
  constexpr double per_infinity = 0.125;
  const double low = value(0), high = value(count - 1);
  share = std::lerp(low == -infinity ? -per_infinity : 0, high == infinity ? 1 + per_infinity : 1, share);
  if (share < 0 || share > 1) return share < 0 ? low : high;
  Index first = 0, last = count - 1;
  while (first < last && value(first) == -infinity) ++first;
  while (first < last && value(last) == infinity) --last;
  return first == last ? value(first) : std::lerp(value(first), value(last), share);
}

}  // namespace splitwood
