// Puts the levels of a category in an order in which a good split is a cut.
#pragma once

#include <utility>

#include "common/common.hpp"

namespace splitwood {

// Up to this many levels, every way of sharing them out is tried when no single order is exact.
inline constexpr Index few_categories = 12;

struct Grouping {
  Index groups = 0;
  double difficulty = 0;    // the sum over the groups of their rows' mean difficulty
  double gained_apart = 0;  // by rows that were set apart in a branch of their own
  bool is_fitted = true;    // whether their order came from looking at the targets

  // The gain of a cut between the groups, less the charge for having so many.
  double charged(double gain, double penalty, double chance_gain) const;
};

// One worker's list of the levels of one column at one node. Gaps count as a level.
//
// A level's profile is a weighted sum over its rows; levels are ordered by profile over weight.
class CategoryOrder {
 public:
  struct Rules {
    Index min_leaf_rows;
    double min_leaf_weight;
    Index most_by_subset;
    bool pools;       // whether to try pooling rare levels
    bool by_entropy;  // or else by squares, in ranking subsets
  };

  void clear(Index profile_size);
  // Zeros, for the caller to fill before each `add_category`.
  double* profile() { return profile_.data(); }
  void add_category(Index rows, double weight, double difficulty);

  // Takes each order that is worth a sweep, and calls visit(grouping) until it returns true.
  template <class Visit>
  void visit_orders(const Rules& rules, Visit visit) {
    // Rare levels are pooled below 1, 4, 16... rows, and the best charged gain wins.
    constexpr Index pooling_step = 4;
    for (Index min_rows = 1, previous = 0;; min_rows *= pooling_step) {
      const Grouping grouping = group(min_rows, rules.by_entropy);
      if (grouping.groups < 2) return;
      if (std::exchange(previous, grouping.groups) == grouping.groups) continue;
      sort(rules);
      if (visit(grouping) || grouping.groups <= few_categories || !rules.pools) return;
    }
  }

  // Takes a random order, and returns a random cut in it, or 0 if there is none.
  Index shuffle(std::uint64_t seed);

  // Calls visit(level, its group's place) in the present order.
  template <class Visit>
  void for_each_category(Visit visit) const {
    for (Index place = 0; place < std::ssize(groups_); ++place) {
      if (groups_[place].category < real_categories_) {
        visit(groups_[place].category, place);
        continue;
      }
      for (Index category = 0; category < real_categories_; ++category) {
        if (categories_[category].rows < pooled_below_) visit(category, place);
      }
    }
  }

 private:
  struct Cell {
    Index dimension;
    double sum;
  };
  struct Category {
    Index rows;
    Index first_cell, last_cell;  // its profile, sparse because levels times classes can be huge
    double weight, difficulty;    // sums over its rows
  };
  struct Group {
    double key;
    Index category;
  };

  // Pools the levels with fewer than `min_rows` rows into one group, and makes each other level its own.
  Grouping group(Index min_rows, bool by_entropy);
  void sort(const Rules& rules);
  void close_category(Index rows, double weight, double difficulty);
  std::span<const Cell> cells(const Group& group) const;
  void add_profile(const Group& group, double factor, std::vector<double>& sums) const;
  double sum_groups();
  void key_by_best_subset(const Rules& rules);
  void key_by_principal_axis();
  void sort_by_key();

  std::vector<Category> categories_;  // the real ones, then the pool if there is one
  Index real_categories_ = 0, pooled_below_ = 0, rows_ = 0;
  std::vector<Cell> cells_;
  std::vector<Group> groups_;
  std::vector<double> profile_, total_, left_, right_, axis_;
};

}  // namespace splitwood
