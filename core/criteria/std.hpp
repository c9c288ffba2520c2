// The standard deviation times the weight, for one output.
#pragma once

#include "criteria/squared_error.hpp"
#include "exact/mean_scanner.hpp"

namespace splitwood {

struct Std {
  static constexpr CriterionTraits traits{.uses_histograms = false, .allows_many_outputs = false};

  class Scanner final : public MeanScanner<SquaredError> {
   public:
    using MeanScanner::MeanScanner;
    double sweep(const Ordering& ordering, const Node& node, Scratch& scratch, bool) const override {
      return sweep_sides(*this, Side{*this, node}, ordering, node, scratch);
    }
    double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch&) const override {
      return sum_runs(*this, Side{*this, node}, entries);
    }

   private:
    // Welford's update, since a square root would magnify the rounding in a difference of sums.
    struct Side {
      const Scanner& scanner;
      const Node& node;
      double total = 0, mean = 0, squares = 0;

      void clear() { total = mean = squares = 0; }
      void add(Index slot, double weight) {
        const double step = scanner.slot_targets_[slot] - mean, before = total;
        total += weight;
        mean += step * (weight / total);
        squares += step * step * weight * (before / total);
      }
      double proxy_gain(double weight) const { return -std::sqrt(weight * squares); }
      double prediction(double) const { return node.prediction + mean; }
    };

    double summarise_targets(Node& node, const std::int32_t* rows, double* means, Scratch& scratch) override {
      MeanScanner::summarise_targets(node, rows, means, scratch);
      Side all{*this, node};
      for (Index slot = node.begin; slot < node.end; ++slot) all.add(slot, weight(slot));
      return -all.proxy_gain(node.weight);
    }
  };
};

}  // namespace splitwood
