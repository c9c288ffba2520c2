// Gini impurity, which is the squared error of the classes' indicators.
#pragma once

#include "criteria/squared_error.hpp"

namespace splitwood {

struct Gini {
  static constexpr CriterionTraits traits{.for_classes = true, .is_quadratic = true};

  static double impurity(std::span<const double> shares) {
    double sum = 0;
    for (const double share : shares) sum += share * (1 - share);
    return sum;
  }
  static double proxy_gain(std::span<const double> sums, double weight) {
    return SquaredError::proxy_gain(sums, weight);
  }

  // Optional: proxy gain from a term for each class, which the exact engine updates one class at a time.
  static double term(double sum) { return sum * sum; }
  static double mean_proxy_gain(double terms, double weight, double, double outputs) {
    return terms / (weight * outputs);
  }
};

}  // namespace splitwood
