// An additive model's bags are boosted side by side, so that one vector instruction serves them all.
#pragma once

#include "common/common.hpp"

namespace splitwood {

inline constexpr Index bags = 8;

// A number for each bag. An array of them is a NumPy array whose last axis is the bags.
struct ByBag {
  double of[bags];

  static ByBag each(auto find) {
    ByBag found;
    for (Index bag = 0; bag < bags; ++bag) found.of[bag] = find(bag);
    return found;
  }
  friend ByBag operator+(const ByBag& a, const ByBag& b) {
    return each([&](Index bag) { return a.of[bag] + b.of[bag]; });
  }
  friend ByBag operator-(const ByBag& a, const ByBag& b) {
    return each([&](Index bag) { return a.of[bag] - b.of[bag]; });
  }
  friend ByBag operator*(const ByBag& a, const ByBag& b) {
    return each([&](Index bag) { return a.of[bag] * b.of[bag]; });
  }
  friend ByBag operator/(const ByBag& a, const ByBag& b) {
    return each([&](Index bag) { return a.of[bag] / b.of[bag]; });
  }
  ByBag& operator+=(const ByBag& other) { return *this = *this + other; }
  ByBag& operator-=(const ByBag& other) { return *this = *this - other; }
};

inline ByBag all_bags(double value) {
  return ByBag::each([=](Index) { return value; });
}

inline ByBag larger(const ByBag& a, const ByBag& b) {
  return ByBag::each([&](Index bag) { return a.of[bag] > b.of[bag] ? a.of[bag] : b.of[bag]; });
}

}  // namespace splitwood
