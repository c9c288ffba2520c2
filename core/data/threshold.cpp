#include "data/threshold.hpp"

#include <cstdio>
#include <cstdlib>

namespace splitwood {
namespace {

constexpr double leeway = 0.01;

// Doubles hold these exactly, so one multiplication or division by them rounds as parsing does.
constexpr auto powers_of_ten = [] {
  std::array<double, 23> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

// Rounds `value` to a multiple of 10^exponent, and returns the double nearest to that.
double round_to(double value, int exponent) {
  if (std::abs(exponent) < std::ssize(powers_of_ten)) {
    const double power = powers_of_ten[std::abs(exponent)];
    return exponent < 0 ? std::nearbyint(value * power) / power : std::nearbyint(value / power) * power;
  }
  const double decimals = std::floor(std::log10(std::abs(value))) - exponent;
  if (decimals < 0) return 0;
  char text[32];
  std::snprintf(text, sizeof text, "%.*e", static_cast<int>(std::min(decimals, 17.0)), value);
  return std::strtod(text, nullptr);
}

// A threshold must be finite, so an infinite neighbour is taken to be as far from the other as zero is.
void bring_within_reach(double& low, double& high) {
  constexpr double largest = std::numeric_limits<double>::max();
  if (low == -infinity && high == infinity) {
    low = -1;
    high = 1;
  } else if (low == -infinity) {
    low = std::max(high - std::max(std::abs(high), 1.0), -largest);
  } else if (high == infinity) {
    high = std::min(low + std::max(std::abs(low), 1.0), largest);
  }
}

}  // namespace

double threshold_between(double low, double high, Kind kind, bool single_precision) {
  bring_within_reach(low, high);
  if (low == high) return low;
  const double middle = std::midpoint(low, high);
  const double distance = std::min(high - low, std::numeric_limits<double>::max());
  if (kind == Kind::ordered) return std::floor(middle);
  if (kind == Kind::date) {
    for (const double step : {86400.0, 3600.0, 60.0, 1.0}) {
      const double moment = std::floor(middle / step) * step;
      const bool as_precise_as_the_data = std::fmod(low, step) == 0 && std::fmod(high, step) == 0;
      if (as_precise_as_the_data || middle - moment <= leeway * distance) return moment;
    }
  }
  const int coarsest = static_cast<int>(std::floor(std::log10(distance)));
  for (int exponent = coarsest; exponent >= coarsest - 3; --exponent) {
    const double decimal = round_to(middle, exponent) + 0.0;
    if (std::abs(decimal - middle) > leeway * distance || decimal < low || decimal >= high) continue;
    // Someone may check the printed rule in float32, where the threshold must not round up to `high`.
    if (!single_precision || static_cast<float>(decimal) < high) return decimal;
  }
  return low;
}

double just_past_midpoint(double low, double high, bool single_precision) {
  bring_within_reach(low, high);
  const double precision = single_precision ? 0x1p-23 : 0x1p-52;
  const double nudged = std::midpoint(low, high) + 2 * precision * std::max(std::abs(low), std::abs(high));
  return std::min(nudged, std::nextafter(high, low));
}

}  // namespace splitwood
