// Takes rows down a tree.
#pragma once

#include "tree/splits.hpp"

namespace splitwood {

// Where some rows end up, when a row may be shared among branches.
struct FractionalLeaves {
  std::vector<std::int64_t> rows, nodes;
  std::vector<double> fractions;
};

// For permutation importance: the rows that reach another leaf when one column takes another row's value.
struct PermutedLeaves {
  std::vector<std::int32_t> places, features, leaves;
};

// Immutable once built, so any number of threads may use one.
class TreePredictor {
 public:
  // The nodes are in level order. A row that a split has no branch for takes `heaviest_branch`, or with
  // `stops` ends at that node. `weights` are the nodes' own, and are needed only to share rows.
  TreePredictor(Splits splits, Surrogates surrogates, std::vector<std::int32_t> heaviest_branch,
                std::vector<double> weights, bool stops, const std::vector<Kind>& kinds);

  // The columns that the tree tests, ascending. The calls below take these and no others.
  const std::vector<std::int32_t>& features() const { return features_; }

  // Writes the leaves of the first `rows`, or of as many `chosen`. A shared row takes the heaviest branch.
  void find_leaves(std::span<const Column> columns, const std::int32_t* chosen, Index rows, int threads,
                   std::int64_t* leaves) const;

  // Gives each row its donor's value in one column at a time. Only the columns that its path reads can
  // matter, and only from there on, so the time doesn't grow with the table's width.
  PermutedLeaves find_permuted_leaves(std::span<const Column> columns, std::span<const std::int32_t> rows,
                                      std::span<const std::int32_t> donors) const;

  // Returns every node where a fraction of a row ends, for whole rows from `begin` until there are `enough`.
  FractionalLeaves find_shares(std::span<const Column> columns, Index begin, Index rows, Index enough) const;

  Index nodes() const { return std::ssize(steps_); }
  Index children(Index node) const { return splits_.child_count[node]; }
  Index first_child(Index node) const { return steps_[node].first_child; }
  Index input(Index node) const { return steps_[node].input; }
  bool stops() const { return stops_; }
  const Splits& splits() const { return splits_; }
  bool has_surrogates() const { return !surrogates_.empty(); }

  // Returns a branch, `shared`, or `not_seen` if the row ends here. read(place in `features`) reads the row.
  template <class Read>
  std::int32_t branch_at(Index node, Read read) const {
    const double value = read(steps_[node].input), threshold = steps_[node].threshold;
    return std::isunordered(value, threshold) ? general_branch(node, read) : value > threshold;
  }

 private:
  // All that a known number needs, in a quarter of a cache line.
  struct PackedNode {
    double threshold;          // NaN unless the split is a threshold on numbers
    std::int32_t input;        // a place in `features_`
    std::int32_t first_child;  // 0 at a leaf
  };

  template <class Read>
  std::int32_t general_branch(Index node, Read input) const;
  template <class Read>
  void traverse_block(Read read, Index rows, std::int64_t* leaves) const;
  template <class Read>
  Index descend(Index& node, Read input) const;

  Splits splits_;
  Surrogates surrogates_;
  std::vector<std::int32_t> heaviest_branch_, features_, inputs_;
  std::vector<double> weights_;
  bool stops_;
  std::vector<PackedNode> steps_;
};

template <class Read>
std::int32_t TreePredictor::general_branch(Index node, Read input) const {
  const double value = input(steps_[node].input);
  std::int32_t branch = splits_.branch(node, value);
  if (!surrogates_.empty() && (std::isnan(value) || branch == not_seen)) {
    branch = surrogates_.branch(node, [&](Index feature) { return input(inputs_[feature]); });
    if (branch == not_seen) branch = splits_.missing_branch[node];
  }
  return branch == not_seen && !stops_ ? heaviest_branch_[node] : branch;
}

}  // namespace splitwood
