// A scanner applies a criterion in the exact engine: it summarises a node's targets, and scores the cuts of
// an ordering of its rows. Calls are virtual per node and column, never per threshold.
#pragma once

#include <string_view>

#include "data/targets.hpp"
#include "split/criterion.hpp"
#include "split/params.hpp"

namespace splitwood {

// A node's rows that are 0 in a sparse column. One entry, whose slot is no row's, stands for them all.
struct Zeros {
  static constexpr Index slot = most_rows;
  Index rows = 0;
  double weight = 0;
  const double* sums = nullptr;  // as Scanner::add_target_sums gives them
};

// A node's rows, or its known ones, in some order, and the cuts to try: those from `first_cut` to `last_cut`
// that start a run.
struct Ordering {
  std::span<const Entry> entries;
  Index first_cut = 1, last_cut = 0;
  double min_leaf_weight = 0;
  int direction = 0;  // as in CutRange; unless it is 0, both branches must also keep within the node's bounds
  Zeros zeros = {};
};

// One thread's reusable buffers.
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

  // Only categorical columns need the rows' relative errors, so they are measured on request.
  void measure_errors(Index slots) { relative_errors_.resize(slots); }
  double weighted_error(Index slot) const { return relative_errors_[slot]; }

  // Fills in the node and its `value`, and lays its targets out by slot for the calls below.
  // `fractions`, if any, scale the rows' weights by slot.
  void summarise(Node& node, const std::int32_t* rows, const double* fractions, double* value,
                 Scratch& scratch);

  // Returns the best gain, or -infinity if no cut is allowed. `record` leaves each cut's in scratch.gains.
  virtual double sweep(const Ordering& ordering, const Node& node, Scratch& scratch, bool record) const = 0;

  // Returns the gain of giving each run a branch of its own.
  virtual double gain_by_run(std::span<const Entry> entries, const Node& node, Scratch& scratch) const = 0;

  // These give a category's target sums for CategoryOrder.
  virtual Index sum_count() const { return targets_.outputs; }
  virtual void add_target_sums(std::span<const Entry> entries, double* sums) const = 0;

  const CriterionTraits traits;
  // Whether a sweep can take Zeros. Their sums are differences, so they must not need to be exactly 0.
  bool takes_sums = false;

 protected:
  // Returns the loss, summed over the outputs.
  virtual double summarise_targets(Node& node, const std::int32_t* rows, double* value, Scratch& scratch) = 0;
  double outputs() const { return static_cast<double>(targets_.outputs); }
  double target(Index row, Index output) const { return targets_.values[row * targets_.outputs + output]; }

  Targets targets_;
  RowVector<double> weights_;  // by slot

 private:
  void summarise_errors(Node& node, const std::int32_t* rows, const double* value);

  RowVector<double> relative_errors_;  // by slot, times the weight
};

std::unique_ptr<Scanner> make_scanner(std::string_view name, const Targets& targets, Index slots);

}  // namespace splitwood
