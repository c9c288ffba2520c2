// Everything that an additive model does per row, with the booster's losses and its layout of bins.
//
// Each term is one column of the layout. Arrays are scores x rows, or scores x bins, where the terms' bins
// lie end to end in the table's order. Every sum has a fixed order, so the threads change no result.
#pragma once

#include "additive/bags.hpp"
#include "boosting/histogram_layout.hpp"
#include "boosting/loss.hpp"
#include "data/targets.hpp"

namespace splitwood {

// Writes each row's negative gradients and then its hessians, times its weight in each bag. Bit b of a row's
// `counted` says whether it counts in bag b. Returns the weighted sum of the loss where it doesn't count.
double find_derivatives(const Loss& loss, const Targets& targets, std::span<const std::uint8_t> counted,
                        const ByBag* scores, ByBag* derivatives, int threads);

// Returns the bins of all the terms.
Index count_bins(const HistogramLayout& table);

// Writes a histogram of each of the `arrays` of values by row.
void sum_by_bin(const HistogramLayout& table, const ByBag* values, Index arrays, ByBag* histograms,
                int threads);

// Adds to each row's scores the `steps` of its bins.
void add_steps(const HistogramLayout& table, const ByBag* steps, Index width, ByBag* scores, int threads);

// What the `steps` would do to one of the scores.
struct StepSize {
  ByBag curvature;  // the sum over the rows of the hessian times the squared change
  ByBag longest;    // the largest change to a row, of either sign
};

void measure_steps(const HistogramLayout& table, const ByBag* steps, Index width, const ByBag* hessians,
                   StepSize* sizes, int threads);

}  // namespace splitwood
