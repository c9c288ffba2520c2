// The exact engine's scanner for any criterion of classes. Several outputs' losses are averaged.
#pragma once

#include "exact/sweep.hpp"

namespace splitwood {

template <class Policy>
class ClassScanner final : public Scanner {
  static constexpr bool has_terms = requires { Policy::term(0.0); };

  // With `running`, each row updates its class's term. Otherwise every cut adds up all the classes.
  template <bool running>
  struct Side {
    const ClassScanner& scanner;
    std::span<double> counts;  // followed by as many terms
    double total = 0;

    void clear() {
      std::fill_n(counts.data(), 2 * counts.size(), 0.0);
      total = 0;
    }
    void add(Index slot, double weight) {
      for (const std::int32_t label : scanner.labels_of(slot)) add_to_class(label, weight);
    }
    void add(const Zeros& zeros) {
      const Index first = scanner.is_binary();
      if (first == 1) add_to_class(0, std::max(zeros.weight - zeros.sums[0], 0.0));
      for (Index label = first; label < std::ssize(counts); ++label)
        add_to_class(label, std::max(zeros.sums[label - first], 0.0));
    }
    void add_to_class(Index label, double weight) {
      counts[label] += weight;
      if constexpr (running) {
        const double term = scanner.term(counts[label]);
        total += term - std::exchange(counts.data()[counts.size() + label], term);
      }
    }
    double proxy_gain(double weight) const {
      if constexpr (has_terms) {
        double terms = total;
        for (const double count : counts.first(running ? 0 : counts.size())) terms += scanner.term(count);
        return Policy::mean_proxy_gain(terms, weight, scanner.term(weight), scanner.outputs());
      }
      return Policy::proxy_gain(counts, weight) / scanner.outputs();
    }
    double prediction(double weight) const { return counts.back() / weight; }
  };

 public:
  ClassScanner(const Targets& targets, Index slots)
      : Scanner(targets, slots, Policy::traits),
        labels_(slots * targets.outputs),
        small_labels_(is_one_square() ? slots : 0),
        fast_sweep_(std::ssize(small_labels_), weighted(), 2) {
    if constexpr (Policy::traits.is_entropy) {
      whole_terms_.resize(weighted() ? 0 : slots + 1);
      for (Index count = 0; count < std::ssize(whole_terms_); ++count)
        whole_terms_[count] = Policy::term(static_cast<double>(count));
    }
  }

  double sweep(const Ordering& ordering, const Node& node, Scratch& scratch, bool record) const override {
    if (is_one_square() && fast_sweep_.suits(ordering, node)) {
      // A byte per row, where the deviation itself would take eight, keeps large nodes in the cache.
      const double by_class[2] = {-node.prediction, 1 - node.prediction};
      const auto deviation = [&by_class, labels = small_labels_.data()](Index slot) {
        return by_class[labels[slot]];
      };
      return fast_sweep_(deviation, weights_.data(), ordering, node, scratch, record);
    }
    constexpr Index few_classes = Policy::traits.is_quadratic ? 0 : 3;
    if (width() <= few_classes) return sweep_sides(*this, side<false>(scratch), ordering, node, scratch);
    return sweep_sides(*this, side<has_terms>(scratch), ordering, node, scratch);
  }

  double gain_by_run(std::span<const Entry> entries, const Node&, Scratch& scratch) const override {
    return sum_runs(*this, side<false>(scratch), entries);
  }

  // With two classes, the second's share is enough to order categories.
  Index sum_count() const override { return is_binary() ? 1 : width(); }

  void add_target_sums(std::span<const Entry> entries, double* sums) const override {
    if (is_binary()) {
      double sum = 0;
      for (const Entry entry : entries) sum += weight(slot_of(entry)) * labels_[slot_of(entry)];
      *sums += sum;
      return;
    }
    for (const Entry entry : entries) {
      for (const std::int32_t label : labels_of(slot_of(entry))) sums[label] += weight(slot_of(entry));
    }
  }

 private:
  bool is_binary() const { return targets_.outputs == 1 && targets_.classes == 2; }
  bool is_one_square() const { return Policy::traits.is_quadratic && is_binary(); }
  std::span<const std::int32_t> labels_of(Index slot) const {
    return {labels_.data() + slot * targets_.outputs, static_cast<std::size_t>(targets_.outputs)};
  }
  double term(double count) const {
    return Policy::traits.is_entropy && !weighted() ? whole_terms_[static_cast<Index>(count)]
                                                    : Policy::term(count);
  }
  template <bool running>
  Side<running> side(Scratch& scratch) const {
    return {*this, std::span(ensure_size(scratch.sums, 2 * width()), width())};
  }

  double summarise_targets(Node& node, const std::int32_t* rows, double* shares, Scratch&) override {
    const Index outputs = targets_.outputs;
    // Reading the rows in a loop of their own lets their cache misses overlap.
    for (Index output = 0; output < outputs; ++output) {
      const auto first_label = static_cast<std::int32_t>(output * targets_.classes);
      for (Index slot = node.begin; slot < node.end; ++slot) {
        labels_[slot * outputs + output] =
            first_label + static_cast<std::int32_t>(target(rows[slot], output));
      }
    }
    if (is_binary() && !weighted()) {
      shares[1] = std::reduce(labels_.begin() + node.begin, labels_.begin() + node.end);
      shares[0] = node.weight - shares[1];
    } else {
      for (Index slot = node.begin; slot < node.end; ++slot) {
        for (const std::int32_t label : labels_of(slot)) shares[label] += weight(slot);
      }
    }
    fast_sweep_.prepare(node);
    if (is_one_square()) std::copy_n(&labels_[node.begin], node.size(), &small_labels_[node.begin]);
    return summarise_shares<Policy>(std::span(shares, width()), node.weight);
  }

  RowVector<std::int32_t> labels_;  // slots x outputs; each output has its own range of labels
  RowVector<std::uint8_t> small_labels_;
  RowVector<double> whole_terms_;  // spares a logarithm per row when the counts are whole
  DeviationSweep fast_sweep_;
};

}  // namespace splitwood
