#include "exact/scanner.hpp"

#include <algorithm>

namespace splitwood {

void Scanner::summarise(Node& node, const std::int32_t* rows, const double* fractions, double* value,
                        Scratch& scratch) {
  node.weight = node.effective_rows = static_cast<double>(node.size());
  if (weighted()) {
    double total = 0, squared_shares = 0;
    for (Index slot = node.begin; slot < node.end; ++slot) {
      total += weights_[slot] = targets_.weights[rows[slot]] * (fractions ? fractions[slot] : 1);
    }
    for (Index slot = node.begin; slot < node.end; ++slot) {
      const double share = weights_[slot] / total;
      squared_shares += share * share;
    }
    node.weight = total;
    node.effective_rows = 1 / squared_shares;
  }
  std::fill_n(value, width(), 0.0);
  summarise_targets(node, rows, value, scratch);
  if (!difficulties_.empty()) summarise_difficulty(node, rows, value);
}

void Scanner::summarise_difficulty(const Node& node, const std::int32_t* rows, const double* value) {
  const double squared_length = targets_.squared_length(value);
  double total = 0;
  for (Index slot = node.begin; slot < node.end; ++slot) {
    total += difficulties_[slot] =
        weight(slot) * targets_.squared_distance(targets_.of_row(rows[slot]), value, squared_length);
  }
  if (total <= 0) return;
  for (Index slot = node.begin; slot < node.end; ++slot)
    difficulties_[slot] = difficulties_[slot] / total * node.weight;
}

std::unique_ptr<Scanner> make_scanner(std::string_view name, const Targets& targets, Index slots) {
  if (targets.classes > 0) {
    if (name == "gini") return make_gini(targets, slots);
    if (name == "entropy") return make_entropy(targets, slots);
  } else {
    if (name == "squared_error") return make_squared_error(targets, slots);
    if (name == "std") return make_standard_deviation(targets, slots);
    if (name == "poisson") return make_poisson(targets, slots);
    if (name == "absolute_error") return make_absolute_error(targets, slots);
  }
  throw std::invalid_argument("no such criterion for this task");
}

}  // namespace splitwood
