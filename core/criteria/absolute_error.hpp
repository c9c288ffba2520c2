// Absolute error around the weighted median, in n log n whatever the weights.
//
// A branch keeps its weights and weighted targets in a Fenwick tree over the node's target ranks. One
// descent finds the median together with the sums below it, and the loss follows from those.
#pragma once

#include "exact/sweep.hpp"

namespace splitwood {

class MedianScanner final : public Scanner {
  // Cumulative weights this close to half the total count as equal to it.
  static constexpr double half_tolerance = 1e-12;

 public:
  MedianScanner(const Targets& targets, Index slots)
      : Scanner(targets, slots, {}),
        slots_(slots),
        ranks_(slots * targets.outputs),
        sorted_(slots * targets.outputs) {}

  double sweep(const Ordering& ordering, const Node& node, Scratch& scratch, bool) const override {
    const Index span = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(node.size())));
    double* const fenwick = ensure_size(scratch.sums, 2 * span * targets_.outputs);
    return sweep_sides(*this, Side{*this, node, span, fenwick}, ordering, node, scratch);
  }

  double gain_by_run(std::span<const Entry>, const Node&, Scratch&) const override {
    throw std::invalid_argument("absolute error has no split with a branch per category");
  }

  // Categories are ordered by their mean rank, which an outlier can't move far.
  void add_target_sums(std::span<const Entry> entries, double* sums) const override {
    for (Index output = 0; output < targets_.outputs; ++output) {
      for (const Entry entry : entries) {
        sums[output] += weight(slot_of(entry)) * ranks_[output * slots_ + slot_of(entry)];
      }
    }
  }

 private:
  struct Side {
    const MedianScanner& scanner;
    const Node& node;
    Index span;       // a power of two, at least the node's size
    double* fenwick;  // outputs x span pairs of weight and weighted target; pair 0 holds the totals

    struct Below {
      double median, weight, sum;
    };

    Index outputs() const { return scanner.targets_.outputs; }
    const double* sorted(Index output) const {
      return &scanner.sorted_[output * scanner.slots_ + node.begin];
    }
    void clear() { std::fill_n(fenwick, 2 * span * outputs(), 0.0); }

    void add(Index slot, double weight) {
      for (Index output = 0; output < outputs(); ++output) {
        double* const tree = fenwick + 2 * span * output;
        const Index rank = scanner.ranks_[output * scanner.slots_ + slot];
        const double term = weight * sorted(output)[rank];
        tree[1] += term;
        for (Index item = rank + 1; item < span; item += item & -item) {
          tree[2 * item] += weight;
          tree[2 * item + 1] += term;
        }
      }
    }

    // Returns the first target at which the cumulative weight reaches `goal`, and the sums before it.
    Below descend(Index output, double goal) const {
      const double* const tree = fenwick + 2 * span * output;
      Index rank = 0;
      double weight = 0, sum = 0;
      for (Index step = span / 2; step > 0; step /= 2) {
        const double* const item = tree + 2 * (rank + step);
        const bool passes = weight + item[0] < goal;
        rank += passes * step;
        weight += passes * item[0];
        sum += passes * item[1];
      }
      return {sorted(output)[std::min(rank, node.size() - 1)], weight, sum};
    }

    double proxy_gain(double weight) const {
      double loss = 0;
      for (Index output = 0; output < outputs(); ++output) {
        const Below below = descend(output, weight / 2);
        loss += fenwick[2 * span * output + 1] - 2 * below.sum + below.median * (2 * below.weight - weight);
      }
      return -loss / static_cast<double>(outputs());
    }

    double prediction(double weight) const {
      return node.prediction + std::midpoint(descend(0, weight / 2 * (1 - half_tolerance)).median,
                                             descend(0, weight / 2 * (1 + half_tolerance)).median);
    }
  };

  double summarise_targets(Node& node, const std::int32_t* rows, double* medians, Scratch& scratch) override {
    std::int32_t* const order = ensure_size(scratch.order, node.size());
    double* const values = ensure_size(scratch.sums, node.size());
    double loss = 0;
    for (Index output = 0; output < targets_.outputs; ++output) {
      for (Index i = 0; i < node.size(); ++i) values[i] = target(rows[node.begin + i], output);
      std::iota(order, order + node.size(), 0);
      std::stable_sort(order, order + node.size(), [&](Index a, Index b) { return values[a] < values[b]; });
      const auto reaching = [&](double goal) {
        Index rank = 0;
        for (double total = 0; rank + 1 < node.size(); ++rank) {
          if ((total += weight(node.begin + order[rank])) >= goal) break;
        }
        return values[order[rank]];
      };
      medians[output] = std::midpoint(reaching(node.weight / 2 * (1 - half_tolerance)),
                                      reaching(node.weight / 2 * (1 + half_tolerance)));
      const Index offset = output * slots_ + node.begin;
      for (Index rank = 0; rank < node.size(); ++rank) {
        ranks_[offset + order[rank]] = static_cast<std::int32_t>(rank);
        sorted_[offset + rank] = values[order[rank]] - medians[output];
        loss += weight(node.begin + order[rank]) * std::abs(sorted_[offset + rank]);
      }
    }
    return loss;
  }

  Index slots_;
  RowVector<std::int32_t> ranks_;  // outputs x slots: the target's rank within its node
  RowVector<double> sorted_;       // outputs x slots: each node's targets by rank, less their median
};

struct AbsoluteError {
  static constexpr CriterionTraits traits{.uses_histograms = false};
  using Scanner = MedianScanner;
};

}  // namespace splitwood
