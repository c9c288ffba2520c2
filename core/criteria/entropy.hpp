// Entropy, in bits.
#pragma once

#include "split/criterion.hpp"

namespace splitwood {

struct Entropy {
  static constexpr CriterionTraits traits{.for_classes = true, .is_entropy = true};

  static double impurity(std::span<const double> shares) {
    double sum = 0;
    for (const double share : shares) sum -= times_log(share);
    return sum;
  }
  static double proxy_gain(std::span<const double> sums, double weight) {
    double terms = 0, total = 0;  // the latter is the weight, once for each output
    for (const double sum : sums) {
      terms += cached_term(sum);
      total += sum;
    }
    return terms - total / weight * cached_term(weight);
  }

  // A bootstrap's weights are whole, and most nodes are small, so a table spares most logarithms.
  static double cached_term(double sum) {
    const int whole = static_cast<int>(std::clamp(sum, 0.0, whole_terms.size() - 1.0));
    return whole == sum ? whole_terms[whole] : times_log(sum);
  }

  static double term(double sum) { return times_log(sum); }
  static double mean_proxy_gain(double terms, double, double weight_term, double outputs) {
    return terms / outputs - weight_term;
  }

  static inline const auto whole_terms = [] {
    std::array<double, 4096> terms{};
    for (std::size_t count = 0; count < terms.size(); ++count)
      terms[count] = times_log(static_cast<double>(count));
    return terms;
  }();
};

}  // namespace splitwood
