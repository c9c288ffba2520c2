#include "split/category_order.hpp"

#include "criteria/squared_error.hpp"

namespace splitwood {
namespace {

constexpr int power_iterations = 16;

// Entropy::proxy_gain rounds differently, and with fractional weights would pick another of two tied subsets.
double proxy_gain_of(std::span<const double> sums, double weight, bool by_entropy) {
  if (!by_entropy) return SquaredError::proxy_gain(sums, weight);
  double terms = 0;
  for (const double sum : sums) terms += times_log(sum);
  return terms - std::accumulate(sums.begin(), sums.end(), 0.0) * std::log2(weight);
}

}  // namespace

// Each group past the second is one more choice made by looking at the targets, and is penalised for it.
double Grouping::penalised(double gain, double penalty, double chance_gain) const {
  if (groups <= 2 || penalty == 0 || !is_fitted || gain == -infinity) return gain + gained_apart;
  // Where rare categories hold the rows that are hardest to predict, chance gains more than usual.
  const double choices = std::max(static_cast<double>(groups), relative_error) - 2;
  const double score = gain - penalty * choices * chance_gain;
  if (groups <= few_categories) return std::max(score, kept_share * gain);
  return score > 0 ? score : -infinity;
}

void CategoryOrder::clear(Index sum_count) {
  categories_.clear();
  terms_.clear();
  sums_.assign(sum_count, 0);
  real_categories_ = rows_ = 0;
}

void CategoryOrder::add_category(Index rows, double weight, double relative_error) {
  close_category(rows, weight, relative_error);
  ++real_categories_;
  rows_ += rows;
}

// Moves `sums_` into a new category, and leaves it zero for the next.
void CategoryOrder::close_category(Index rows, double weight, double relative_error) {
  const Index first_term = std::ssize(terms_);
  for (Index dimension = 0; dimension < std::ssize(sums_); ++dimension) {
    if (sums_[dimension] != 0) terms_.push_back({dimension, sums_[dimension]});
    sums_[dimension] = 0;
  }
  categories_.push_back({rows, first_term, std::ssize(terms_), weight, relative_error});
}

std::span<const CategoryOrder::Term> CategoryOrder::terms(const Group& group) const {
  return {terms_.data() + categories_[group.category].first_term,
          terms_.data() + categories_[group.category].last_term};
}

void CategoryOrder::add_sums(const Group& group, double factor, std::vector<double>& sums) const {
  for (const Term& term : terms(group)) sums[term.dimension] += factor * term.sum;
}

Grouping CategoryOrder::group(Index min_rows, bool by_entropy) {
  pooled_below_ = min_rows;
  categories_.resize(real_categories_);
  groups_.clear();
  Index pool_rows = 0;
  double pool_weight = 0, pool_error = 0;
  for (Index category = 0; category < real_categories_; ++category) {
    if (categories_[category].rows >= min_rows) {
      groups_.push_back({0, category});
      continue;
    }
    add_sums({0, category}, 1, sums_);
    pool_rows += categories_[category].rows;
    pool_weight += categories_[category].weight;
    pool_error += categories_[category].relative_error;
  }
  if (pool_rows > 0) {
    close_category(pool_rows, pool_weight, pool_error);
    groups_.push_back({0, real_categories_});
  }
  Grouping grouping{std::ssize(groups_)};
  for (const Group& group : groups_) {
    const double mean = categories_[group.category].relative_error / categories_[group.category].weight;
    // A row of a class with share p has a relative error of 1 / p, but adds only log2(1 / p) bits to a gain.
    grouping.relative_error += by_entropy && mean > 2 ? 1 + std::log2(mean) : mean;
  }
  return grouping;
}

void CategoryOrder::sort(const Params& params) {
  if (sums_.size() == 1) {
    // Exact for two classes and for squared error (Breiman and others, 1984).
    for (Group& group : groups_) {
      group.key = terms(group).empty() ? 0 : terms(group)[0].sum / categories_[group.category].weight;
    }
  } else if (std::ssize(groups_) > params.most_by_subset) {
    key_by_principal_axis();
  } else if (groups_.size() > 2) {
    key_by_best_subset(params);
  }
  sort_by_key();
}

Index CategoryOrder::shuffle(std::uint64_t seed) {
  const Index groups = group(1, false).groups;
  if (groups < 2) return 0;
  for (Group& each : groups_) each.key = unit_draw(mix(seed, each.category));
  sort_by_key();
  return 1 + static_cast<Index>(mix(seed, groups) % (groups - 1));
}

void CategoryOrder::sort_by_key() {
  for (Group& group : groups_) {
    if (std::isnan(group.key)) group.key = 0;  // std::sort may overrun on NaN
  }
  std::sort(groups_.begin(), groups_.end(), [](const Group& a, const Group& b) {
    return a.key != b.key ? a.key < b.key : a.category < b.category;
  });
}

// Fills `total_` and returns the weight.
double CategoryOrder::sum_groups() {
  total_.assign(sums_.size(), 0);
  double weight = 0;
  for (const Group& group : groups_) {
    add_sums(group, 1, total_);
    weight += categories_[group.category].weight;
  }
  return weight;
}

// Subsets come in Gray code order, so each differs from the last by one group.
void CategoryOrder::key_by_best_subset(const Params& params) {
  const double total_weight = sum_groups();
  left_.assign(sums_.size(), 0);
  right_ = total_;
  double weight = 0, best = -infinity;
  Index rows = 0;
  unsigned subset = 0, best_subset = 0;
  for (unsigned step = 1; step < 1u << (groups_.size() - 1); ++step) {
    const int moved = std::countr_zero(step);
    subset ^= 1u << moved;
    const int sign = subset >> moved & 1 ? 1 : -1;
    add_sums(groups_[moved], sign, left_);
    add_sums(groups_[moved], -sign, right_);
    weight += sign * categories_[groups_[moved].category].weight;
    rows += sign * categories_[groups_[moved].category].rows;
    const double lighter = std::min(weight, total_weight - weight);
    if (std::min(rows, rows_ - rows) < params.min_leaf_rows) continue;
    if (lighter <= 0 || lighter < params.min_leaf_weight) continue;
    const double proxy_gain = proxy_gain_of(left_, weight, params.by_entropy) +
                              proxy_gain_of(right_, total_weight - weight, params.by_entropy);
    if (proxy_gain > best) {
      best = proxy_gain;
      best_subset = subset;
    }
  }
  for (Index i = 0; i < std::ssize(groups_); ++i) groups_[i].key = best_subset >> i & 1 ? 0 : 1;
}

// Projects the groups' means on their first principal component (Coppersmith, Hong and Hosking, 1999).
void CategoryOrder::key_by_principal_axis() {
  const double total_weight = sum_groups();
  const auto project = [&] {
    const double centre = std::inner_product(total_.begin(), total_.end(), axis_.begin(), 0.0) / total_weight;
    for (Group& group : groups_) {
      double sum = 0;
      for (const Term& term : terms(group)) sum += term.sum * axis_[term.dimension];
      group.key = sum / categories_[group.category].weight - centre;
    }
  };
  // An irregular start can't be at right angles to the answer by symmetry.
  axis_.resize(sums_.size());
  for (Index dimension = 0; dimension < std::ssize(axis_); ++dimension) {
    axis_[dimension] = unit_draw(mix(0, dimension)) - 0.5;
  }
  project();
  for (int iteration = 0; iteration < power_iterations; ++iteration) {
    std::fill(axis_.begin(), axis_.end(), 0.0);
    for (const Group& group : groups_) add_sums(group, group.key, axis_);
    double largest = 0;
    for (const double component : axis_) largest = std::max(largest, std::abs(component));
    if (largest == 0) return;
    for (double& component : axis_) component /= largest;
    project();
  }
}

}  // namespace splitwood
