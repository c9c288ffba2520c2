// The exact engine's scanner for any criterion whose nodes predict a mean.
#pragma once

#include "exact/sweep.hpp"

namespace splitwood {

template <class Policy>
class MeanScanner : public Scanner {
 public:
  MeanScanner(const Targets& targets, Index slots)
      : Scanner(targets, slots, Policy::traits),
        amounts_(slots * targets.outputs),
        fast_sweep_(is_one_square() ? slots : 0, weighted(), 1) {}

  double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch,
               bool record) const override {
    if (!is_one_square() || !fast_sweep_.suits(arrangement, node))
      return sweep_sides(*this, side(node, scratch), arrangement, node, scratch);
    const auto deviation = [amounts = amounts_.data()](Index slot) { return amounts[slot]; };
    return fast_sweep_(deviation, weights_.data(), arrangement, node, scratch, record);
  }

  double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch& scratch) const override {
    return sum_runs(*this, side(node, scratch), entries);
  }

  void add_to_profile(std::span<const Entry> entries, double* profile) const override {
    for (Index output = 0; output < width(); ++output) {
      double sum = 0;
      for (const Entry entry : entries)
        sum += weight(slot_of(entry)) * amounts_[slot_of(entry) * width() + output];
      profile[output] += sum;
    }
  }

 protected:
  double summarise_targets(Node& node, const std::int32_t* rows, double* means, Scratch&) override {
    double loss = 0;
    for (Index output = 0, outputs = width(); output < outputs; ++output) {
      const auto amount = [&](Index place) -> double& {
        return amounts_[(node.begin + place) * outputs + output];
      };
      for (Index place = 0; place < node.size(); ++place)
        amount(place) = target(rows[node.begin + place], output);
      const MeanSummary summary = summarise_mean<Policy>(
          node.size(), [&](Index place) { return weight(node.begin + place); }, amount);
      for (Index place = 0; Policy::traits.centres && place < node.size(); ++place)
        amount(place) = summary.deviation(amount(place));
      means[output] = summary.mean();
      loss += summary.loss;
    }
    fast_sweep_.prepare(node);
    return std::max(loss, 0.0);
  }

  RowVector<double> amounts_;  // slots x outputs: what each row adds to a branch's sums, per unit of weight

 private:
  struct Side {
    const double* amounts;
    std::span<double> sums;
    double centre, per_output;

    void clear() { std::ranges::fill(sums, 0.0); }
    void add(Index slot, double weight) {
      for (Index output = 0; output < std::ssize(sums); ++output)
        sums[output] += weight * amounts[slot * std::ssize(sums) + output];
    }
    double purity(double weight) const { return Policy::purity(sums, weight) * per_output; }
    double prediction(double weight) const { return centre + sums[0] / weight; }
  };

  Side side(const Node& node, Scratch& scratch) const {
    return {amounts_.data(), std::span(ensure_size(scratch.sums, width()), width()),
            Policy::traits.centres ? node.prediction : 0, 1 / outputs()};
  }
  bool is_one_square() const { return Policy::traits.is_quadratic && targets_.outputs == 1; }

  DeviationSweep fast_sweep_;
};

}  // namespace splitwood
