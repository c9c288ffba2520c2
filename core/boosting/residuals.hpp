// The constants that best fit lists of residuals, of which each peer holds a part.
#pragma once

#include "common/communicator.hpp"

namespace splitwood {

// The weights are whole numbers, so their order changes no sum.
struct Residual {
  double value, weight;
};

using ResidualLists = std::span<std::vector<Residual>>;

// For each list, the first value at which the weight reaches `share` of the total; 0 if it is empty. It
// reorders them.
std::vector<double> weighted_quantiles(ResidualLists lists, double share, const Communicator& comm,
                                       int threads);

// One step of Huber's estimate from the median (Friedman, 2001).
std::vector<double> huber_centres(ResidualLists lists, double delta, const Communicator& comm, int threads);

}  // namespace splitwood
