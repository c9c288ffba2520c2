// Gini impurity and entropy (in bits), averaged over the outputs.
#include <cmath>
#include <optional>
#include <utility>

#include "exact/sweep.hpp"

namespace splitwood {
namespace {

class ClassCriterion : public Scanner {
 public:
  ClassCriterion(const Targets& targets, Index slots)
      : Scanner(targets, slots), labels_(slots * targets.outputs) {}

  // With two classes, the second's share says everything.
  Index profile_size() const override { return is_binary() ? 1 : width(); }

  void add_to_profile(std::span<const Entry> entries, double* profile) const override {
    if (is_binary()) {
      double sum = 0;
      for (const Entry entry : entries) sum += weight(slot_of(entry)) * labels_[slot_of(entry)];
      *profile += sum;
      return;
    }
    for (const Entry entry : entries) {
      for (const std::int32_t label : labels_of(slot_of(entry))) profile[label] += weight(slot_of(entry));
    }
  }

 protected:
  bool is_binary() const { return targets_.outputs == 1 && targets_.classes == 2; }
  double outputs() const { return static_cast<double>(targets_.outputs); }
  std::span<const std::int32_t> labels_of(Index slot) const {
    return {labels_.data() + slot * targets_.outputs, static_cast<std::size_t>(targets_.outputs)};
  }

  // A pure node's share comes out as exactly 1, because its count repeats the sum that made its weight.
  void summarise_shares(Node& node, const std::int32_t* rows, double* shares) {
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
    for (Index label = 0; label < width(); ++label) shares[label] /= node.weight;
    node.prediction = shares[width() - 1];
  }

  RowVector<std::int32_t> labels_;  // slots x outputs; each output has its own range of labels
};

class Gini final : public ClassCriterion {
 public:
  Gini(const Targets& targets, Index slots) : ClassCriterion(targets, slots) {
    if (!is_binary()) return;
    small_labels_.resize(slots);
    fast_sweep_.emplace(slots, weighted(), 2);
  }

  double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch,
               bool record) const override {
    if (fast_sweep_ && fast_sweep_->suits(arrangement, node)) {
      // A byte per row, where the deviation itself would take eight, keeps large nodes in the cache.
      const double by_class[2] = {-node.prediction, 1 - node.prediction};
      const auto deviation = [&by_class, labels = small_labels_.data()](Index slot) {
        return by_class[labels[slot]];
      };
      return (*fast_sweep_)(deviation, weights_.data(), arrangement, node, scratch, record);
    }
    return sweep_sides(*this, Side{*this, ensure_size(scratch.sums, width())}, arrangement, node, scratch);
  }

  double gain_by_run(std::span<const Entry> entries, const Node&, Scratch& scratch) const override {
    return sum_runs(*this, Side{*this, ensure_size(scratch.sums, width())}, entries);
  }

 private:
  struct Side {
    const Gini& gini;
    double* counts;
    double squares = 0;

    void clear() {
      std::fill_n(counts, gini.width(), 0.0);
      squares = 0;
    }
    void add(Index slot, double weight) {
      for (const std::int32_t label : gini.labels_of(slot)) {
        squares += weight * (2 * counts[label] + weight);
        counts[label] += weight;
      }
    }
    double purity(double weight) const { return squares / (weight * gini.outputs()); }
    double prediction(double weight) const { return counts[gini.width() - 1] / weight; }
  };

  void summarise_targets(Node& node, const std::int32_t* rows, double* shares, Scratch&) override {
    summarise_shares(node, rows, shares);
    double impurity = 0;
    for (Index label = 0; label < width(); ++label) impurity += shares[label] * (1 - shares[label]);
    impurity /= outputs();
    node.loss = node.weight * impurity;
    // Two branches can use only one direction among the classes, whose variance is at most either of these.
    const double variance = std::min(impurity, *std::max_element(shares, shares + width()));
    node.chance_gain = variance * node.weight / node.effective_rows;
    if (!fast_sweep_) return;
    fast_sweep_->prepare(node);
    std::copy_n(&labels_[node.begin], node.size(), &small_labels_[node.begin]);
  }

  RowVector<std::uint8_t> small_labels_;
  std::optional<DeviationSweep> fast_sweep_;
};

class Entropy final : public ClassCriterion {
  // A `running` total takes a logarithm per row. Otherwise there is one per class at each cut.
  template <bool running>
  struct Side {
    const Entropy& entropy;
    double* counts;
    double* terms;
    double total = 0;

    void clear() {
      std::fill_n(counts, 2 * entropy.width(), 0.0);
      total = 0;
    }
    void add(Index slot, double weight) {
      for (const std::int32_t label : entropy.labels_of(slot)) {
        counts[label] += weight;
        if constexpr (running) {
          const double term = entropy.term(counts[label]);
          total += term - std::exchange(terms[label], term);
        }
      }
    }
    double purity(double weight) const {
      double sum = total;
      for (Index label = 0; !running && label < entropy.width(); ++label) sum += entropy.term(counts[label]);
      return sum / entropy.outputs() - entropy.term(weight);
    }
    double prediction(double weight) const { return counts[entropy.width() - 1] / weight; }
  };

  template <bool running>
  Side<running> side(Scratch& scratch) const {
    double* const counts = ensure_size(scratch.sums, 2 * width());
    return {*this, counts, counts + width()};
  }
  bool has_few_classes() const { return width() <= 3; }

 public:
  Entropy(const Targets& targets, Index slots) : ClassCriterion(targets, slots) {
    if (weighted()) return;
    whole_terms_.resize(slots + 1);
    for (Index count = 0; count <= slots; ++count)
      whole_terms_[count] = times_log(static_cast<double>(count));
  }

  double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch, bool) const override {
    if (has_few_classes()) return sweep_sides(*this, side<false>(scratch), arrangement, node, scratch);
    return sweep_sides(*this, side<true>(scratch), arrangement, node, scratch);
  }

  double gain_by_run(std::span<const Entry> entries, const Node&, Scratch& scratch) const override {
    return sum_runs(*this, side<false>(scratch), entries);
  }

  bool is_entropy() const override { return true; }

 private:
  double term(double count) const {
    return weighted() ? times_log(count) : whole_terms_[static_cast<Index>(count)];
  }

  void summarise_targets(Node& node, const std::int32_t* rows, double* shares, Scratch&) override {
    summarise_shares(node, rows, shares);
    double impurity = 0;
    for (Index label = 0; label < width(); ++label) impurity -= times_log(shares[label]);
    node.loss = node.weight * impurity / outputs();
    node.chance_gain = node.weight / node.effective_rows;  // naming a level's branch takes one bit
  }

  RowVector<double> whole_terms_;  // spares a logarithm per row when counts are whole
};

}  // namespace

std::unique_ptr<Scanner> make_gini(const Targets& targets, Index slots) {
  return std::make_unique<Gini>(targets, slots);
}

std::unique_ptr<Scanner> make_entropy(const Targets& targets, Index slots) {
  return std::make_unique<Entropy>(targets, slots);
}

}  // namespace splitwood
