// Cuts a tree into the parts that are quickest to explain, for so many rows.
#pragma once

#include "predict/shap_part.hpp"
#include "predict/tree_predictor.hpp"

namespace splitwood::shap {

// Below this, weighing up tables takes longer than they save. So one plan suits any fewer rows.
inline constexpr Index fewest_rows_for_tables = 500;

struct ValuedTree {
  const TreePredictor* predictor;
  std::span<const double> weights, values;  // by node; nodes x outputs
};

// Some parts, and the splits on the way to their leaves. It is small enough for a block's masks to stay
// cached.
struct Section {
  // Each branch has a slot, which is the `source` of a part's edge. Slot 0 lets every row through.
  // A split at which rows may stop has one more branch, to a leaf that no training row took.
  struct Split {
    std::int32_t node, previous_slot, first_slot, branches;
  };

  std::vector<Split> splits;   // each after the one that has its `previous_slot`
  std::vector<double> shares;  // by slot, of its split's training weight
  std::vector<Part> parts;     // whose columns are places in the predictor's features
  Index table_size = 0;        // of all its parts, in numbers
};

struct Plan {
  std::vector<Section> sections;
  std::vector<double> expected;  // what the tree predicts with no column known
};

// Parts get tables only if these are quicker for `rows`.
Plan plan_tree(const ValuedTree& tree, Index width, Index rows);

}  // namespace splitwood::shap
