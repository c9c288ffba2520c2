// The exact engine's scanner for any criterion whose nodes predict a mean.
#pragma once

#include "exact/sweep.hpp"

namespace splitwood {

template <class Policy>
class MeanScanner : public Scanner {
 public:
  MeanScanner(const Targets& targets, Index slots)
      : Scanner(targets, slots, Policy::traits),
        slot_targets_(slots * targets.outputs),
        fast_sweep_(is_one_square() ? slots : 0, weighted(), 1) {}

  double sweep(const Ordering& ordering, const Node& node, Scratch& scratch, bool record) const override {
    if (!is_one_square() || !fast_sweep_.suits(ordering, node))
      return sweep_sides(*this, side(node, scratch), ordering, node, scratch);
    const auto deviation = [slot_targets = slot_targets_.data()](Index slot) { return slot_targets[slot]; };
    return fast_sweep_(deviation, weights_.data(), ordering, node, scratch, record);
  }

  double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch& scratch) const override {
    return sum_runs(*this, side(node, scratch), entries);
  }

  void add_target_sums(std::span<const Entry> entries, double* sums) const override {
    for (Index output = 0; output < width(); ++output) {
      double sum = 0;
      for (const Entry entry : entries)
        sum += weight(slot_of(entry)) * slot_targets_[slot_of(entry) * width() + output];
      sums[output] += sum;
    }
  }

 protected:
  double summarise_targets(Node& node, const std::int32_t* rows, double* means, Scratch&) override {
    double loss = 0;
    for (Index output = 0, outputs = width(); output < outputs; ++output) {
      const auto target_at = [&](Index place) -> double& {
        return slot_targets_[(node.begin + place) * outputs + output];
      };
      for (Index place = 0; place < node.size(); ++place)
        target_at(place) = target(rows[node.begin + place], output);
      const MeanSummary summary = summarise_mean<Policy>(
          node.size(), [&](Index place) { return weight(node.begin + place); }, target_at);
      for (Index place = 0; Policy::traits.centres && place < node.size(); ++place)
        target_at(place) = summary.deviation(target_at(place));
      means[output] = summary.mean();
      loss += summary.loss;
    }
    fast_sweep_.prepare(node);
    return std::max(loss, 0.0);
  }

  RowVector<double>
      slot_targets_;  // slots x outputs: what each row adds to a branch's sums, per unit of weight

 private:
  struct Side {
    const double* slot_targets;
    std::span<double> sums;
    double centre, per_output;

    void clear() { std::ranges::fill(sums, 0.0); }
    void add(Index slot, double weight) {
      for (Index output = 0; output < std::ssize(sums); ++output)
        sums[output] += weight * slot_targets[slot * std::ssize(sums) + output];
    }
    void add(const Zeros& zeros) {
      for (Index output = 0; output < std::ssize(sums); ++output) sums[output] += zeros.sums[output];
    }
    double proxy_gain(double weight) const { return Policy::proxy_gain(sums, weight) * per_output; }
    double prediction(double weight) const { return centre + sums[0] / weight; }
  };

  Side side(const Node& node, Scratch& scratch) const {
    return {slot_targets_.data(), std::span(ensure_size(scratch.sums, width()), width()),
            Policy::traits.centres ? node.prediction : 0, 1 / outputs()};
  }
  bool is_one_square() const { return Policy::traits.is_quadratic && targets_.outputs == 1; }

  DeviationSweep fast_sweep_;
};

}  // namespace splitwood
