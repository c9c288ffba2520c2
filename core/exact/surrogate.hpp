// Surrogate splits: how well another column can imitate a two-way split (Breiman and others, 1984, 5.3).
#pragma once

#include "exact/column_search.hpp"

namespace splitwood {

struct Surrogate {
  Split split;
  double agreement = 0;  // the weight that it sends the primary split's way
};

inline constexpr Index fewest_rows_a_side = 2;

struct BranchWeights {
  double weight[2] = {0, 0};
  Index rows = 0;

  void add(const ColumnSearch& search, const std::int32_t* branches, Entry entry) {
    const std::int32_t branch = branches[slot_of(entry)];
    const double known_weight = branch >= 0 ? search.scanner.weight(slot_of(entry)) : 0;
    weight[0] += known_weight * (branch == 0);
    weight[1] += known_weight * (branch == 1);
    rows += branch >= 0;
  }
};

inline Surrogate imitate_by_categories(const ColumnSearch& search, const std::int32_t* branches,
                                       std::int32_t larger_branch) {
  Surrogate best;
  best.split.child_count = 2;
  for_each_run(search.known_entries(), [&](std::span<const Entry> run) {
    BranchWeights category;
    for (const Entry entry : run) category.add(search, branches, entry);
    if (category.rows == 0) return;
    const std::int32_t branch =
        category.weight[0] == category.weight[1] ? larger_branch : category.weight[1] > category.weight[0];
    best.split.keys.push_back(search.value(run[0]));
    best.split.key_branches.push_back(branch);
    best.agreement += category.weight[branch];
  });
  return best;
}

inline Surrogate imitate_by_threshold(const ColumnSearch& search, const std::int32_t* branches) {
  const auto known = search.known_entries();
  const double tolerance = tie_tolerance * search.node.weight;
  BranchWeights all, low;
  for (const Entry entry : known) all.add(search, branches, entry);
  Surrogate best;
  Index best_cut = 0;
  std::int32_t low_branch = 0;
  for (Index cut = 0; cut < std::ssize(known) && all.rows - low.rows >= fewest_rows_a_side; ++cut) {
    for (const std::int32_t branch : {0, 1}) {
      const double agreement = low.weight[branch] + all.weight[1 - branch] - low.weight[1 - branch];
      if (agreement > best.agreement + tolerance && starts_run(known[cut]) &&
          low.rows >= fewest_rows_a_side) {
        best.agreement = agreement;
        best_cut = cut;
        low_branch = branch;
      }
    }
    low.add(search, branches, known[cut]);
  }
  if (best_cut == 0) return best;
  best.split.child_count = 2;
  best.split.keys = {search.threshold_before(known, best_cut), infinity};
  best.split.key_branches = {low_branch, 1 - low_branch};
  return best;
}

// `branches` has the primary split's branch by slot, and is negative where its column is missing.
// A category whose rows go both ways equally takes `larger_branch`.
inline Surrogate find_surrogate(const ColumnSearch& search, const std::int32_t* branches,
                                std::int32_t larger_branch) {
  return search.column.values.kind == Kind::category ? imitate_by_categories(search, branches, larger_branch)
                                                     : imitate_by_threshold(search, branches);
}

}  // namespace splitwood
