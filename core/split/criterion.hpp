// A criterion is a struct of static functions in core/criteria/, which both engines instantiate. The build
// lists that folder, and expects a file such as squared_error.hpp to define the struct SquaredError.
//
//   traits             a CriterionTraits
//   proxy_gain(sums, weight)
//                      minus a branch's loss, up to any term that is a sum over its rows. `sums` holds its
//                      weight in each class, or its weighted sum of each output.
//   impurity(shares)   for classes: a node's loss per unit of weight, summed over the outputs
//   row_loss(weight, target, mean, deviation)
//                      for numbers: one row's loss around its node's mean
//   term, mean_proxy_gain
//                      optional, for classes: a faster proxy gain, from one term per class (see Gini)
//
// A criterion that can't be found from sums instead names a `Scanner` of its own for the exact engine.
#pragma once

#include "common/common.hpp"

namespace splitwood {

struct CriterionTraits {
  bool for_classes = false;
  bool uses_histograms = true;  // false for a criterion that has its own Scanner
  bool allows_many_outputs = true;
  // The proxy gain is the sum of S^2 / W, as for Gini and squared error. Both engines have a faster sweep for
  // that.
  bool is_quadratic = false;
  bool is_entropy = false;  // categories are then ordered and penalised in bits
  // For numbers: whether the sums are of deviations from the node's mean, and not of the targets themselves.
  bool centres = true;
  // Whether the loss is half a Poisson deviance. What noise gains in it goes by Pearson's statistic, which is
  // far above the mean deviance for rare events or uneven amounts.
  bool is_deviance = false;

  // Returns about what one degree of freedom of pure noise gains, per unit of weight in one row. `variance`
  // is the rows' mean squared distance from `value`.
  double chance_variance(double impurity, double variance, std::span<const double> value) const {
    if (is_deviance)
      return impurity > 0 ? variance / (2 * std::accumulate(value.begin(), value.end(), 0.0)) : 0;
    if (!for_classes) return impurity;
    // Under entropy, choosing a category's branch costs one bit. Otherwise a split separates the classes
    // along one axis, whose variance is at most the impurity and at most the largest class's share.
    return is_entropy ? 1 : std::min(impurity, std::ranges::max(value));
  }
};

// Turns a node's weight in each class into shares, and returns its loss. A pure node's share comes out as
// exactly 1 if its class's weight was summed in the same order as `weight`.
template <class Policy>
double summarise_shares(std::span<double> by_class, double weight) {
  for (double& share : by_class) share /= weight;
  return weight * Policy::impurity(by_class);
}

struct MeanSummary {
  double weight = 0, origin = 0, shift = 0, loss = 0;

  double mean() const { return origin + shift; }
  double deviation(double target) const { return target - origin - shift; }
};

// Summarises one output of a node. Measuring from one of its own targets keeps a large offset from costing
// precision, and gives a constant target no loss. Uncentred criteria use the lowest, for rates near 0.
template <class Policy>
MeanSummary summarise_mean(Index rows, auto weight_at, auto target_at) {
  double origin = target_at(0), weight = 0, sum = 0, loss = 0;
  for (Index row = 1; !Policy::traits.centres && row < rows; ++row) origin = std::min(origin, target_at(row));
  for (Index row = 0; row < rows; ++row) {
    weight += weight_at(row);
    sum += weight_at(row) * (target_at(row) - origin);
  }
  const double shift = sum / weight;
  for (Index row = 0; row < rows; ++row)
    loss += Policy::row_loss(weight_at(row), target_at(row), origin + shift, target_at(row) - origin - shift);
  return {weight, origin, shift, loss};
}

}  // namespace splitwood
