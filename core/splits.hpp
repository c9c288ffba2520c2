// The tests at a list of nodes. Growth and prediction both send rows down by `branch`.
#pragma once

#include <algorithm>
#include <cmath>

#include "common.hpp"

namespace splitwood {

inline constexpr std::int32_t no_feature = -2;
inline constexpr std::int32_t not_seen = -1;

// Mirrors splitwood.model.splits.Splits, which documents the fields.
struct Splits {
  std::vector<std::int32_t> child_count, feature, gap_branch, level_count, level_codes, level_branches;
  std::vector<double> threshold;
  std::vector<Index> first_level;  // derived by `check`

  Index size() const { return std::ssize(child_count); }

  // After this, `branch` reads only within the arrays and returns only existing branches.
  void check(Index columns) {
    require(std::ssize(feature) == size() && std::ssize(gap_branch) == size() &&
                std::ssize(level_count) == size() && std::ssize(threshold) == size() &&
                level_codes.size() == level_branches.size(),
            "the splits' arrays differ in length");
    first_level.assign(1, 0);
    for (Index node = 0; node < size(); ++node) {
      const auto is_branch = [&](std::int32_t child) { return child >= 0 && child < child_count[node]; };
      const Index begin = first_level.back(), end = begin + level_count[node];
      require(begin <= end && end <= std::ssize(level_codes), "a split's levels are out of range");
      first_level.push_back(end);
      if (child_count[node] == 0) continue;
      require(child_count[node] >= 2, "a split needs two branches");
      require(feature[node] >= 0 && feature[node] < columns, "a split's column is out of range");
      require((gap_branch[node] == not_seen || is_branch(gap_branch[node])) &&
                  std::all_of(level_branches.begin() + begin, level_branches.begin() + end, is_branch),
              "a split's branch is out of range");
    }
  }

  // `not_seen` for a gap or a level that no training row brought to the node.
  std::int32_t branch(Index node, double value) const {
    if (std::isnan(value)) return gap_branch[node];
    if (level_count[node] == 0) return value > threshold[node];
    const std::int32_t* const begin = level_codes.data() + first_level[node];
    const std::int32_t* found = begin;
    for (Index remaining = level_count[node]; remaining > 1; remaining -= remaining / 2) {
      found += (found[remaining / 2] <= value) * (remaining / 2);
    }
    return *found == value ? level_branches[found - level_codes.data()] : not_seen;
  }
};

}  // namespace splitwood
