// The weight of the rows outside a node's largest class, for one output.
#pragma once

#include "split/criterion.hpp"

namespace splitwood {

struct Misclassification {
  static constexpr CriterionTraits traits{.for_classes = true, .allows_many_outputs = false};

  static double impurity(std::span<const double> shares) { return 1 - std::ranges::max(shares); }
  static double proxy_gain(std::span<const double> sums, double) { return std::ranges::max(sums); }
};

}  // namespace splitwood
