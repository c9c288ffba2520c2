// Orders a column's categories so that a good split of them is a cut.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// Up to this many categories, every subset is tried when no single order is sure to hold the best split.
inline constexpr Index few_categories = 12;
// A column of thresholds or of few categories can't memorise much, so it keeps this share of its gain
// whatever the penalty. That ranks it last, but lets an unpruned tree go on until its leaves are pure.
inline constexpr double kept_share = 1e-3;

// The groups that a sweep cuts between. Each is one category, or the pool of all the rare ones.
struct Grouping {
  Index groups = 0;
  double relative_error = 0;  // the sum over the groups of their rows' mean relative error
  double gained_apart = 0;    // the gain from giving missing values a branch of their own
  bool is_fitted = true;      // whether their order came from looking at the targets

  // Returns the gain of a cut between the groups, less the penalty for having so many.
  double penalised(double gain, double penalty, double chance_gain) const;
};

// One thread's list of the categories of one column at one node. Missing values count as a category.
// Each has weighted sums of its rows' targets, and they are ordered by those sums over their weight.
class CategoryOrder {
 public:
  struct Params {
    Index min_leaf_rows;
    double min_leaf_weight;
    Index most_by_subset;
    bool pools;       // whether to try pooling rare categories
    bool by_entropy;  // whether subsets are ranked by entropy, and not by squared error
  };

  void clear(Index sum_count);
  // Returns zeros, for the caller to fill before each `add_category`.
  double* target_sums() { return sums_.data(); }
  void add_category(Index rows, double weight, double relative_error);

  // Takes each order that is worth a sweep, and calls visit(grouping) until it returns true.
  template <class Visit>
  void visit_orders(const Params& params, Visit visit) {
    // Categories with fewer than 1, 4, 16... rows are pooled, and the best penalised gain wins.
    constexpr Index pooling_step = 4;
    for (Index min_rows = 1, previous = 0;; min_rows *= pooling_step) {
      const Grouping grouping = group(min_rows, params.by_entropy);
      if (grouping.groups < 2) return;
      if (std::exchange(previous, grouping.groups) == grouping.groups) continue;
      sort(params);
      if (visit(grouping) || grouping.groups <= few_categories || !params.pools) return;
    }
  }

  // Takes a random order, and returns a random cut in it, or 0 if there is none.
  Index shuffle(std::uint64_t seed);

  // Calls visit(category, its group's place) in the present order.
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
  struct Term {
    Index dimension;
    double sum;
  };
  struct Category {
    Index rows;
    Index first_term, last_term;    // its nonzero sums, since categories times classes can be huge
    double weight, relative_error;  // sums over its rows
  };
  struct Group {
    double key;
    Index category;
  };

  // Pools the categories with fewer than `min_rows` rows into one group, and makes each other its own.
  Grouping group(Index min_rows, bool by_entropy);
  void sort(const Params& params);
  void close_category(Index rows, double weight, double relative_error);
  std::span<const Term> terms(const Group& group) const;
  void add_sums(const Group& group, double factor, std::vector<double>& sums) const;
  double sum_groups();
  void key_by_best_subset(const Params& params);
  void key_by_principal_axis();
  void sort_by_key();

  std::vector<Category> categories_;  // the real ones, then the pool if there is one
  Index real_categories_ = 0, pooled_below_ = 0, rows_ = 0;
  std::vector<Term> terms_;
  std::vector<Group> groups_;
  std::vector<double> sums_, total_, left_, right_, axis_;
};

}  // namespace splitwood
