// Half the Poisson deviance.
#pragma once

#include "split/criterion.hpp"

namespace splitwood {

struct Poisson {
  static constexpr CriterionTraits traits{.centres = false, .is_deviance = true};

  static double row_loss(double weight, double count, double mean, double) {
    return count > 0 && mean > 0 ? weight * count * (std::log(count) - std::log(mean)) : 0;
  }
  // A branch without counts isn't allowed, since a rate of zero would make any later count impossible.
  static double proxy_gain(std::span<const double> sums, double weight) {
    double terms = 0;
    for (const double sum : sums) terms += sum > 0 ? sum * std::log(sum / weight) : -infinity;
    return terms;
  }
};

}  // namespace splitwood
