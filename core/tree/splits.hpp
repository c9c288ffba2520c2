// The tests at a list of nodes. Growth, pruning and prediction all send rows down by them.
#pragma once

#include "data/column.hpp"

namespace splitwood {

inline constexpr std::int32_t no_feature = -2;
// In place of a branch: no training row went this way, or the row is shared among all branches.
inline constexpr std::int32_t not_seen = -1, shared = -2;

// One node's test. splitwood.model.splits.Splits documents the fields.
struct Split {
  std::int32_t child_count = 0, feature = no_feature;
  double threshold = not_a_number;
  std::int32_t missing_branch = not_seen;
  std::vector<double> keys;
  std::vector<std::int32_t> key_branches;
};

struct Splits {
  std::vector<std::int32_t> child_count, feature, missing_branch, key_count, key_branches;
  std::vector<double> threshold, keys;
  // Derived by `check`.
  std::vector<Index> first_key;
  std::vector<Kind> kind;

  Index size() const { return std::ssize(child_count); }
  void append(const Split& split);
  Split at(Index node) const;

  // After this, `branch` reads only within the arrays and returns only existing branches.
  void check(std::span<const Kind> kinds);

  std::int32_t branch(Index node, double value) const {
    if (std::isnan(value)) return missing_branch[node];
    if (value < 0 && has_categories(kind[node]) && threshold[node] != infinity) return not_seen;
    if (key_count[node] == 0) return value > threshold[node];
    // The first key that isn't below the value, or else the last.
    Index found = first_key[node];
    for (Index remaining = key_count[node]; remaining > 1; remaining -= remaining / 2) {
      found += (keys[found + remaining / 2 - 1] < value) * (remaining / 2);
    }
    return kind[node] != Kind::category || keys[found] == value ? key_branches[found] : not_seen;
  }
};

// Returns each node's first child, for a tree in level order. Throws unless the counts form a tree.
std::vector<Index> first_children(std::span<const std::int32_t> child_count);

// The nodes of a tree in level order, or of several end to end.
struct GrownTree {
  Splits splits;
  std::vector<std::int32_t> rows;
  std::vector<double> weights, impurities, values;

  void reserve(std::size_t nodes, Index width);
  void append(const Split& split, Index its_rows, double weight, double loss, std::span<const double> value) {
    splits.append(split);
    rows.push_back(static_cast<std::int32_t>(its_rows));
    weights.push_back(weight);
    impurities.push_back(loss / weight);
    for (const double k : value) values.push_back(k);
  }
};

// Each node's surrogate splits, best first. Empty for a tree without any.
struct Surrogates {
  std::vector<std::int32_t> count;
  Splits splits;
  std::vector<Index> first;  // derived by `check`

  bool empty() const { return count.empty(); }
  void check(const Splits& primary, std::span<const Kind> kinds);

  // Returns the branch of the first surrogate that has one for the row. value_of(feature) reads the row.
  template <class Read>
  std::int32_t branch(Index node, Read value_of) const {
    for (Index place = first[node]; place < first[node + 1]; ++place) {
      const std::int32_t answer = splits.branch(place, value_of(splits.feature[place]));
      if (answer >= 0) return answer;
    }
    return not_seen;
  }
};

}  // namespace splitwood
