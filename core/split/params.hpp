// What the split searches of both engines share: their rules, a node's summary, and how ties are broken.
#pragma once

#include "split/interactions.hpp"

namespace splitwood {

// Scores closer than this share of the node's loss are tied, so that rounding breaks no tie.
inline constexpr double tie_tolerance = 1e-11;

// Under `share` and `surrogate`, a split is scored on the rows in which its column is known.
enum class MissingRule { learn, own_branch, share, surrogate };

struct SearchParams {
  MissingRule missing = MissingRule::learn;
  bool branch_per_category = false;
  Index min_leaf_rows = 1;
  double min_leaf_weight = 0;
  bool two_branches_suffice =
      false;  // whether a branch per category needs only two branches of the minimum size
  // Each side of a threshold also needs this share of the known weight, up to a cap.
  double min_side_share = 0, min_side_cap = 0;
  std::vector<double> resolutions;  // by column, or empty: values this close or closer stay together
  double least_improvement = 0;     // per unit of weight, for a later threshold to replace an earlier one
  bool plain_midpoints = false;     // for a caller that rounds thresholds its own way
  double category_penalty = 0;
  std::vector<int> monotonic_cst;      // by column; empty without monotonic constraints
  std::vector<std::int32_t> features;  // the columns that may be tested, ascending; empty for all
  Interactions interactions;           // the exact engine's caller applies these itself
  bool random_cuts = false;
  std::uint64_t seed = 0;
};

struct Node {
  Index begin = 0, end = 0;  // its slots
  Index first_entry = 0;     // where its entries start in each column
  double weight = 0;
  double effective_rows = 0;  // Kish's: the weight squared over the sum of squared weights
  double loss = 0;
  double prediction = 0;   // what a monotonic constraint orders: the value, or the second class's share
  double chance_gain = 0;  // defined in common.hpp
  double lowest = -infinity, highest = infinity;  // in boosting, the bounds on its children's steps

  Index size() const { return end - begin; }
  // Returns whether the children may predict these, within the bounds and the monotonic `direction`.
  bool permits(double first, double second, int direction) const {
    return std::min(first, second) >= lowest && std::max(first, second) <= highest &&
           (second - first) * direction >= 0;
  }
};

// The cuts to try, from `first` to `last`. A cut sends that many of the known items to the first branch.
struct CutRange {
  Index first, last;
  int direction = 0;  // +1 if the first branch must not predict more than the second, -1 for the reverse
};

// Calls sweep(cuts, missing_first) for each place that missing values can take, until it returns true. The
// order breaks ties: in the second branch, on their own (which no monotonic constraint binds), in the first.
void place_missing(CutRange cuts, Index known, auto sweep) {
  if (!sweep(cuts, false) && !sweep(CutRange{known, known}, false)) sweep(cuts, true);
}

// Returns the first cut whose gain ties with `best`. When no cut gains anything, as is common with medians,
// that would peel off one row per depth, so the tied cut nearest to half of `twice_middle` is taken instead.
// position(cut) is on that scale.
template <class Position = std::identity>
Index first_tied_cut(const double* gains, Index first, Index last, double best, const Node& node,
                     Index twice_middle, Position position = {}) {
  const auto distance = [&](Index cut) { return std::abs(2 * position(cut) - twice_middle); };
  const double tolerance = tie_tolerance * node.loss;
  const auto ties = [&](Index cut) { return gains[cut] >= best - tolerance; };
  Index cut = first;
  while (cut < last && !ties(cut)) ++cut;
  for (Index other = cut + 1; best <= tolerance && other <= last; ++other) {
    if (distance(other) < distance(cut) && ties(other)) cut = other;
  }
  return cut;
}

}  // namespace splitwood
