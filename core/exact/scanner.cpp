#include "exact/scanner.hpp"

#include "any_criterion.hpp"
#include "exact/class_scanner.hpp"
#include "exact/mean_scanner.hpp"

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
  node.loss = summarise_targets(node, rows, value, scratch) / outputs();
  node.prediction = value[traits.for_classes ? width() - 1 : 0];
  if (!relative_errors_.empty()) summarise_errors(node, rows, value);
}

void Scanner::summarise_errors(Node& node, const std::int32_t* rows, const double* value) {
  const double squared_length = targets_.squared_length(value);
  double total = 0;
  for (Index slot = node.begin; slot < node.end; ++slot) {
    total += relative_errors_[slot] =
        weight(slot) * targets_.squared_distance(targets_.of_row(rows[slot]), value, squared_length);
  }
  if (total <= 0) return;
  for (Index slot = node.begin; slot < node.end; ++slot)
    relative_errors_[slot] = relative_errors_[slot] / total * node.weight;
  const double variance =
      traits.chance_variance(node.loss / node.weight, total / node.weight, std::span(value, width()));
  node.chance_gain = variance * node.weight / node.effective_rows;
}

std::unique_ptr<Scanner> make_scanner(std::string_view name, const Targets& targets, Index slots) {
  const auto make = [&]<class Policy>(Policy) -> std::unique_ptr<Scanner> {
    if constexpr (!Policy::traits.uses_histograms) {
      return std::make_unique<typename Policy::Scanner>(targets, slots);
    } else {
      using Chosen =
          std::conditional_t<Policy::traits.for_classes, ClassScanner<Policy>, MeanScanner<Policy>>;
      auto scanner = std::make_unique<Chosen>(targets, slots);
      scanner->takes_sums = Policy::traits.centres;
      return scanner;
    }
  };
  return std::visit(make, Criterion::named(name, targets).policy);
}

}  // namespace splitwood
