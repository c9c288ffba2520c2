// The constants that best fit lists of residuals, of which each worker holds a part.
#pragma once

#include "common/communicator.hpp"

namespace splitwood {

// The weights are whole numbers, so their order changes no sum.
struct Residual {
  double value, weight;
};

using ResidualLists = std::span<std::vector<Residual>>;

// Returns each list's first value at which the weight reaches `share` of the total, or 0. Reorders the lists.
std::vector<double> weighted_quantiles(ResidualLists lists, double share, const Communicator& comm,
                                       int threads);

// Returns one step of Huber's estimate from each list's median (Friedman, 2001).
std::vector<double> huber_centres(ResidualLists lists, double delta, const Communicator& comm, int threads);

}  // namespace splitwood
