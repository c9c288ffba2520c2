// Puts the levels of a category in an order in which a good split is a cut.
#pragma once

#include "criterion.hpp"

namespace splitwood {

// Up to this many levels, every way of sharing them out is tried when no single order is exact.
inline constexpr Index few_levels = 12;

struct Grouping {
  Index groups = 0;
  double difficulty = 0;    // the sum over the groups of their rows' mean difficulty
  double gained_apart = 0;  // by rows that were set apart in a branch of their own
};

// One worker's tally of one column at one node. Gaps count as a level.
class LevelOrder {
 public:
  void tally(std::span<const Entry> entries, const Criterion& criterion);

  // Pools the levels with fewer than `min_rows` rows into one group, and makes each other level its own.
  Grouping group(Index min_rows);

  void sort(const Criterion& criterion, Index min_leaf_rows, double min_leaf_weight);
  void shuffle(std::uint64_t seed);

  // Writes the node's entries with one run per group.
  void write(Entry* output) const;

 private:
  struct Cell {
    Index dimension;
    double sum;
  };
  struct Level {
    Index begin, rows;            // its entries; the pool's `begin` means nothing
    Index first_cell, last_cell;  // its profile, sparse because levels times classes can be huge
    double weight, difficulty;    // sums over its rows
  };
  struct Group {
    double key;
    Index level;
  };

  void close_level(Index begin, Index rows, double weight, double difficulty);
  std::span<const Cell> cells(const Group& group) const;
  void add_profile(const Group& group, double factor, std::vector<double>& sums) const;
  double sum_groups();
  void key_by_best_subset(const Criterion& criterion, Index min_leaf_rows, double min_leaf_weight);
  void key_by_principal_axis();
  void sort_by_key();

  std::span<const Entry> entries_;
  std::vector<Level> levels_;  // the real ones, then the pool if there is one
  Index real_levels_ = 0, pooled_below_ = 0;
  std::vector<Cell> cells_;
  std::vector<Group> groups_;
  std::vector<double> profile_, total_, left_, right_, axis_;
};

}  // namespace splitwood
