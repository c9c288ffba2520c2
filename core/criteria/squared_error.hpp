// Squared error around the mean.
#pragma once

#include "split/criterion.hpp"

namespace splitwood {

struct SquaredError {
  static constexpr CriterionTraits traits{.is_quadratic = true};

  static double row_loss(double weight, double, double, double deviation) {
    return weight * deviation * deviation;
  }
  static double proxy_gain(std::span<const double> sums, double weight) {
    double squares = 0;
    for (const double sum : sums) squares += sum * sum;
    return squares / weight;
  }
};

}  // namespace splitwood
