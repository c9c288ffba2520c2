// A scanner applies a criterion in the exact engine: it summarises a node's targets, and scores the cuts of
// an arrangement of its rows. Calls are virtual per node and column, never per threshold.
#pragma once

#include <memory>
#include <string_view>

#include "data/targets.hpp"
#include "split/criterion.hpp"
#include "split/rules.hpp"

namespace splitwood {

// A node's rows, or its known ones, in some order, and the cuts to try: those from `first_cut` to `last_cut`
// that start a run.
struct Arrangement {
  std::span<const Entry> entries;
  Index first_cut = 1, last_cut = 0;
  double min_leaf_weight = 0;
  // +1 if the first branch must not predict more than the second, -1 for the reverse. Unless it is 0, both
  // must also keep within the node's bounds.
  int direction = 0;
};

// One worker's reusable buffers.
struct Scratch {
  std::vector<double> gains, right_predictions, sums;
  std::vector<std::int32_t> order;
};

class Scanner {
 public:
  Scanner(const Targets& targets, Index slots, CriterionTraits its_traits)
      : traits(its_traits), targets_(targets), weights_(targets.weights ? slots : 0) {}
  virtual ~Scanner() = default;

  // How many numbers a node predicts.
  Index width() const { return targets_.width(); }
  bool weighted() const { return targets_.weights != nullptr; }
  double weight(Index slot) const { return weighted() ? weights_[slot] : 1.0; }

  // A row's difficulty is its squared distance from the node's value, over the node's mean of those.
  // Only categories need it, so it is measured on request.
  void measure_difficulty(Index slots) { difficulties_.resize(slots); }
  double weighted_difficulty(Index slot) const { return difficulties_[slot]; }

  // Fills in the node and its `value`, and lays its targets out by slot for the calls below.
  // `fractions`, if any, scale the rows' weights by slot.
  void summarise(Node& node, const std::int32_t* rows, const double* fractions, double* value,
                 Scratch& scratch);

  // The best gain, or -infinity if no cut is allowed. `record` also leaves each cut's in scratch.gains.
  virtual double sweep(const Arrangement& arrangement, const Node& node, Scratch& scratch,
                       bool record) const = 0;

  // The gain of giving each run a branch of its own.
  virtual double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch& scratch) const = 0;

  // For CategoryOrder.
  virtual Index profile_size() const { return targets_.outputs; }
  virtual void add_to_profile(std::span<const Entry> entries, double* profile) const = 0;

  const CriterionTraits traits;

 protected:
  // Returns the loss, summed over the outputs.
  virtual double summarise_targets(Node& node, const std::int32_t* rows, double* value, Scratch& scratch) = 0;
  double outputs() const { return static_cast<double>(targets_.outputs); }
  double target(Index row, Index output) const { return targets_.values[row * targets_.outputs + output]; }

  Targets targets_;
  RowVector<double> weights_;  // by slot

 private:
  void summarise_difficulty(const Node& node, const std::int32_t* rows, const double* value);

  RowVector<double> difficulties_;  // by slot, times the weight
};

std::unique_ptr<Scanner> make_scanner(std::string_view name, const Targets& targets, Index slots);

}  // namespace splitwood
