// A term's step is a weighted mean of all its tiny trees.
//
// A curve's tiny trees are the stumps at each of its thresholds. A pair's have four leaves, from a threshold
// on each column. Neighbouring thresholds gain alike, so their mean is a ramp, unless the rows show a jump.
#pragma once

#include "additive/bags.hpp"

namespace splitwood {

// A term's bins are a grid of `rows` x `columns` ordered ones, and then the `unordered`, which are a leaf
// each. A curve's grid has one column, and that of a column of categories has no rows.
struct TermShape {
  Index rows, columns, unordered;

  Index bins() const { return rows * columns + unordered; }
};

struct MeanTreeParams {
  // A tree's weight is its gain to this power, plus `flat_gain` to it. So smaller gains count about alike.
  int gain_power;
  double flat_gain;
  double l2_share;  // a leaf's L2 penalty, as a share of the sum of all the hessians
  // How many Newton steps along a straight line a curve takes as well. Stumps alone flatten a trend's ends.
  double line_length;
  // A cut is a jump if a stump on just this share of the hessians to each side gains over `jump_gain`.
  double jump_reach, jump_gain;
};

// Writes a step for each bin, whose mean under the hessians is 0. Returns its sum against the gradients,
// which is about the trees' mean gain. `positions` places a curve's ordered bins along its line.
ByBag find_mean_tree(const TermShape& shape, const MeanTreeParams& params, const double* positions,
                     const ByBag* negative_gradients, const ByBag* hessians, ByBag* steps,
                     RowVector<ByBag>& scratch);

}  // namespace splitwood
