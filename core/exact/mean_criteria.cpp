// The criteria whose nodes predict a mean: squared error, standard deviation, and half the Poisson deviance.
#include <cmath>

#include "exact/sweep.hpp"

namespace splitwood {
namespace {

class MeanCriterion : public Scanner {
 public:
  MeanCriterion(const Targets& targets, Index slots)
      : Scanner(targets, slots), amounts_(slots * targets.outputs) {}

  void add_to_profile(std::span<const Entry> entries, double* profile) const override {
    for (Index output = 0; output < targets_.outputs; ++output) {
      double sum = 0;
      for (const Entry entry : entries) sum += weight(slot_of(entry)) * amount(slot_of(entry), output);
      profile[output] += sum;
    }
  }

 protected:
  struct Sums {
    const MeanCriterion& criterion;
    const Node& node;
    std::span<double> sums;

    Sums(const MeanCriterion& owner, const Node& parent, Scratch& scratch)
        : criterion(owner), node(parent), sums(ensure_size(scratch.sums, owner.width()), owner.width()) {}
    void clear() { std::fill(sums.begin(), sums.end(), 0.0); }
    void add(Index slot, double weight) {
      for (Index output = 0; output < std::ssize(sums); ++output)
        sums[output] += weight * criterion.amount(slot, output);
    }
  };

  double amount(Index slot, Index output) const { return amounts_[slot * targets_.outputs + output]; }
  double& amount(Index slot, Index output) { return amounts_[slot * targets_.outputs + output]; }

  // Returns the mean and leaves each slot's deviation from it. Measuring from one of the node's own
  // targets keeps a large offset from costing precision, and gives a constant target no deviation at all.
  double centre(const Node& node, const std::int32_t* rows, Index output) {
    const double origin = target(rows[node.begin], output);
    double sum = 0;
    for (Index slot = node.begin; slot < node.end; ++slot) {
      amount(slot, output) = target(rows[slot], output) - origin;
      sum += weight(slot) * amount(slot, output);
    }
    const double shift = sum / node.weight;
    for (Index slot = node.begin; slot < node.end; ++slot) amount(slot, output) -= shift;
    return origin + shift;
  }

  void finish(Node& node, double total_loss, const double* means) const {
    node.loss = total_loss / static_cast<double>(targets_.outputs);
    node.prediction = means[0];
    node.chance_gain = node.loss / node.effective_rows;
  }

  RowVector<double> amounts_;  // slots x outputs: what each row adds to a branch's sums, per unit of weight
};

class SquaredError final : public MeanCriterion {
 public:
  SquaredError(const Targets& targets, Index slots)
      : MeanCriterion(targets, slots), fast_sweep_(targets.outputs == 1 ? slots : 0, weighted(), 1) {}

  double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch,
               bool record) const override {
    if (targets_.outputs == 1 && fast_sweep_.suits(arrangement, node)) {
      return fast_sweep_([amounts = amounts_.data()](Index slot) { return amounts[slot]; }, weights_.data(),
                         arrangement, node, scratch, record);
    }
    return sweep_sides(*this, Side(*this, node, scratch), arrangement, node, scratch);
  }

  double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch& scratch) const override {
    return sum_runs(*this, Side(*this, node, scratch), entries);
  }

 private:
  struct Side : Sums {
    using Sums::Sums;
    double purity(double weight) const {
      double squares = 0;
      for (const double sum : sums) squares += sum * sum;
      return squares / (weight * static_cast<double>(sums.size()));
    }
    double prediction(double weight) const { return node.prediction + sums[0] / weight; }
  };

  void summarise_targets(Node& node, const std::int32_t* rows, double* means, Scratch&) override {
    double loss = 0;
    for (Index output = 0; output < targets_.outputs; ++output) {
      means[output] = centre(node, rows, output);
      for (Index slot = node.begin; slot < node.end; ++slot) {
        loss += weight(slot) * amount(slot, output) * amount(slot, output);
      }
    }
    finish(node, loss, means);
    fast_sweep_.prepare(node);
  }

  DeviationSweep fast_sweep_;
};

// For one output. A node's loss is its standard deviation times its weight.
class StandardDeviation final : public MeanCriterion {
 public:
  using MeanCriterion::MeanCriterion;

  double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch, bool) const override {
    return sweep_sides(*this, Side{*this, node}, arrangement, node, scratch);
  }

  double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch&) const override {
    return sum_runs(*this, Side{*this, node}, entries);
  }

 private:
  // Welford's update, since a square root would magnify the rounding in a difference of sums.
  struct Side {
    const StandardDeviation& criterion;
    const Node& node;
    double total = 0, mean = 0, squares = 0;

    void clear() { total = mean = squares = 0; }
    void add(Index slot, double weight) {
      const double step = criterion.amount(slot, 0) - mean, before = total;
      total += weight;
      mean += step * (weight / total);
      squares += step * step * weight * (before / total);
    }
    double purity(double weight) const { return -std::sqrt(weight * squares); }
    double prediction(double) const { return node.prediction + mean; }
  };

  void summarise_targets(Node& node, const std::int32_t* rows, double* means, Scratch&) override {
    means[0] = centre(node, rows, 0);
    Side all{*this, node};
    for (Index slot = node.begin; slot < node.end; ++slot) all.add(slot, weight(slot));
    finish(node, -all.purity(node.weight), means);
  }
};

class Poisson final : public MeanCriterion {
 public:
  using MeanCriterion::MeanCriterion;

  double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch, bool) const override {
    return sweep_sides(*this, Side(*this, node, scratch), arrangement, node, scratch);
  }

  double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch& scratch) const override {
    return sum_runs(*this, Side(*this, node, scratch), entries);
  }

 private:
  struct Side : Sums {
    using Sums::Sums;
    double purity(double weight) const {
      double terms = 0;
      for (const double sum : sums) {
        if (sum <= 0) return -infinity;  // a rate of zero would make any later count impossible
        terms += sum * std::log(sum / weight);
      }
      return terms / static_cast<double>(sums.size());
    }
    double prediction(double weight) const { return sums[0] / weight; }
  };

  void summarise_targets(Node& node, const std::int32_t* rows, double* means, Scratch&) override {
    double loss = 0;
    for (Index output = 0; output < targets_.outputs; ++output) {
      double sum = 0, lowest = infinity, highest = 0;
      for (Index slot = node.begin; slot < node.end; ++slot) {
        const double count = amount(slot, output) = target(rows[slot], output);
        sum += weight(slot) * count;
        lowest = std::min(lowest, count);
        highest = std::max(highest, count);
      }
      // Equal counts get exactly their own value as the mean, and so no loss.
      const double mean = means[output] = std::max(lowest, std::min(sum / node.weight, highest));
      for (Index slot = node.begin; slot < node.end; ++slot) {
        const double count = amount(slot, output);
        if (count > 0 && mean > 0) loss += weight(slot) * count * (std::log(count) - std::log(mean));
      }
    }
    finish(node, std::max(loss, 0.0), means);
  }
};

}  // namespace

std::unique_ptr<Scanner> make_squared_error(const Targets& targets, Index slots) {
  return std::make_unique<SquaredError>(targets, slots);
}

std::unique_ptr<Scanner> make_standard_deviation(const Targets& targets, Index slots) {
  require(targets.outputs == 1, "The standard deviation criterion takes one target.");
  return std::make_unique<StandardDeviation>(targets, slots);
}

std::unique_ptr<Scanner> make_poisson(const Targets& targets, Index slots) {
  return std::make_unique<Poisson>(targets, slots);
}

}  // namespace splitwood
