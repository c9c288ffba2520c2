// The loops that score splits: two for any criterion, and a faster one for a single sum of deviations.
#pragma once

#include "common/parallel.hpp"
#include "exact/scanner.hpp"

namespace splitwood {

// A Side accumulates the rows of one branch. It has clear(), add(slot, weight), proxy_gain(weight) and
// prediction(weight), the last as in Node. For sparse tables it also has add(zeros).
// Each branch is built by adding alone, in a pass of its own, so that a light one loses no precision.
template <class Side>
double sweep_sides(const Scanner& scanner, Side side, const Ordering& ordering, const Node& node,
                   Scratch& scratch) {
  constexpr Index checkpoint_mask = (1 << 16) - 1;
  const auto entries = ordering.entries;
  const Index size = std::ssize(entries);
  double* const gains = ensure_size(scratch.gains, size);
  double* const right_predictions =
      ensure_size(scratch.right_predictions, ordering.direction != 0 ? size : 0);
  double weight = 0;
  const auto add = [&](Index position) {
    if ((position & checkpoint_mask) == checkpoint_mask) checkpoint();
    const Index slot = slot_of(entries[position]);
    if constexpr (requires { side.add(ordering.zeros); }) {
      if (slot == Zeros::slot) [[unlikely]] {
        side.add(ordering.zeros);
        weight += ordering.zeros.weight;
        return;
      }
    }
    const double row_weight = scanner.weight(slot);
    side.add(slot, row_weight);
    weight += row_weight;
  };

  side.clear();
  for (Index cut = size - 1; cut >= 0; --cut) {
    add(cut);
    gains[cut] = -infinity;
    if (!starts_run(entries[cut]) || weight < ordering.min_leaf_weight) continue;
    if (cut < ordering.first_cut || cut > ordering.last_cut) continue;
    gains[cut] = side.proxy_gain(weight);
    if (ordering.direction != 0) right_predictions[cut] = side.prediction(weight);
  }
  const double unsplit = side.proxy_gain(weight);

  side.clear();
  weight = 0;
  double best = -infinity;
  for (Index cut = 1; cut <= ordering.last_cut; ++cut) {
    add(cut - 1);
    if (gains[cut] == -infinity) continue;
    bool allowed = weight >= ordering.min_leaf_weight;
    if (ordering.direction != 0) {
      allowed = allowed && node.permits(side.prediction(weight), right_predictions[cut], ordering.direction);
    }
    gains[cut] = allowed ? gains[cut] + side.proxy_gain(weight) - unsplit : -infinity;
    best = std::max(best, gains[cut]);
  }
  return best;
}

template <class Side>
double sum_runs(const Scanner& scanner, Side side, std::span<const Entry> entries) {
  const auto proxy_gain_of = [&](std::span<const Entry> some) {
    double weight = 0;
    side.clear();
    for (const Entry entry : some) {
      side.add(slot_of(entry), scanner.weight(slot_of(entry)));
      weight += scanner.weight(slot_of(entry));
    }
    return side.proxy_gain(weight);
  };
  double gain = -proxy_gain_of(entries);
  for_each_run(entries, [&](std::span<const Entry> run) { gain += proxy_gain_of(run); });
  return gain;
}

// Squared error with one output, and Gini with two classes, depend on one running sum. With D the first
// branch's sum of weighted deviations from the node's mean, the gain is D^2 * W / (W_left * W_right).
class DeviationSweep {
 public:
  // Gini counts the deviation once for each class, so its `scale` is 2.
  DeviationSweep(Index slots, bool weighted, double scale) : factors_(weighted ? 0 : slots), scale_(scale) {}

  // It needs all of the node's rows, since deviations are from their mean, and knows of no constraint.
  bool suits(const Ordering& ordering, const Node& node) const {
    const bool keeps_minimum =
        factors_.empty() || ordering.min_leaf_weight <= static_cast<double>(ordering.first_cut);
    return keeps_minimum && ordering.direction == 0 && ordering.zeros.rows == 0 &&
           std::ssize(ordering.entries) == node.size();
  }

  // Without weights the factor depends on the position alone, so all columns share one division.
  void prepare(const Node& node) {
    if (factors_.empty()) return;
    for (Index cut = 1; cut < node.size(); ++cut) {
      const double left = static_cast<double>(cut);
      factors_[node.begin + cut] = scale_ * node.weight / (left * (node.weight - left));
    }
  }

  // deviation(slot) is the row's target less the node's mean.
  template <class Deviation>
  double operator()(Deviation deviation, const double* weights, const Ordering& ordering, const Node& node,
                    Scratch& scratch, bool record) const {
    double* const gains = record ? ensure_size(scratch.gains, node.size()) : nullptr;
    if (factors_.empty()) {
      return record ? run<true, true>(deviation, weights, ordering, node, gains)
                    : run<true, false>(deviation, weights, ordering, node, gains);
    }
    return record ? run<false, true>(deviation, weights, ordering, node, gains)
                  : run<false, false>(deviation, weights, ordering, node, gains);
  }

 private:
  template <bool weighted, bool record, class Deviation>
  double run(Deviation deviation, const double* weights, const Ordering& ordering, const Node& node,
             double* gains) const {
    static constexpr double barrier[2] = {-infinity, 0};  // rules a cut out without a branch
    const Entry* const entries = ordering.entries.data();
    const double* const factors = weighted ? nullptr : factors_.data() + node.begin;
    const double total = node.weight, lightest = ordering.min_leaf_weight;
    double sum = 0, left = 0;
    const auto add = [&](Entry entry) {
      if constexpr (weighted) {
        sum += weights[slot_of(entry)] * deviation(slot_of(entry));
        left += weights[slot_of(entry)];
      } else {
        sum += deviation(slot_of(entry));
      }
    };
    const auto try_cut = [&](Index cut, double& best) {
      const Entry entry = entries[cut];
      double gain;
      if constexpr (weighted) {
        // The floor keeps rounding from passing for a gain where the last rows weigh next to nothing.
        const double right = std::max(total - left, total * 1e-15);
        const bool allowed = starts_run(entry) & (std::min(left, right) >= lightest);
        gain = scale_ * total * (sum / left) * (sum / right) + barrier[allowed];
      } else {
        gain = sum * sum * factors[cut] + barrier[starts_run(entry)];
      }
      if constexpr (record) gains[cut] = gain;
      best = gain > best ? gain : best;
      add(entry);
    };

    Index cut = 0;
    for (; cut < ordering.first_cut; ++cut) add(entries[cut]);
    // Two running maxima shorten the chain of dependent instructions.
    double best = -infinity, other_best = -infinity;
    const Index last_cut = ordering.last_cut;
    for (; cut < last_cut; cut += 2) {
      try_cut(cut, best);
      try_cut(cut + 1, other_best);
    }
    if (cut == last_cut) try_cut(cut, best);
    return std::max(best, other_best);
  }

  RowVector<double> factors_;  // by the node's first slot plus the cut
  double scale_;
};

}  // namespace splitwood
