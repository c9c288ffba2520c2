// A criterion summarises a node's targets and scores the cuts of an arrangement of its rows.
// Calls are virtual per node and column, never per threshold.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <span>
#include <string_view>

#include "common/common.hpp"

namespace splitwood {

// The caller's arrays, by row.
struct Targets {
  const double* values = nullptr;   // rows x outputs; classes are codes from 0
  const double* weights = nullptr;  // null when every row weighs 1
  Index outputs = 1;
  Index classes = 0;  // the most of any output; 0 for regression

  Index width() const { return outputs * std::max<Index>(classes, 1); }
  const double* of_row(Index row) const { return values + row * outputs; }
  double squared_length(const double* value) const {
    return std::inner_product(value, value + width(), value, 0.0);
  }

  // From a row's target to a node's value: squared error, or Brier's score. Knowing the value's
  // squared_length spares a pass over the classes.
  double squared_distance(const double* row, const double* value, double value_squared) const {
    double distance = classes > 0 ? value_squared : 0;
    for (Index output = 0; output < outputs; ++output) {
      const double target = row[output];
      distance += classes > 0 ? 1 - 2 * value[output * classes + static_cast<Index>(target)]
                              : (value[output] - target) * (value[output] - target);
    }
    return distance;
  }

  void check(Index row) const {
    require(!weights || weights[row] > 0, "a row's weight must be positive");
    for (const double target : std::span(of_row(row), outputs)) {
      const bool is_class = target >= 0 && target < static_cast<double>(classes);
      require(classes > 0 ? is_class : std::isfinite(target), "a target is out of range");
    }
  }

  void check_rows(std::span<const std::int32_t> rows, Index table_rows, bool is_partition = false) const {
    require((is_partition || !rows.empty()) && outputs > 0, "there is nothing to train on");
    Index previous = -1;
    for (const Index row : rows) {
      require(row > previous && row < table_rows, "the rows must ascend within the table");
      check(row);
      previous = row;
    }
  }
};

struct Node {
  Index begin = 0, end = 0;  // its slots
  Index first_entry = 0;     // where its entries start in each column
  double weight = 0;
  double effective_rows = 0;  // Kish's: the weight squared over the sum of squared weights
  double loss = 0;
  double prediction = 0;   // what a monotonic constraint orders: the value, or the second class's share
  double chance_gain = 0;  // about what one more level of a column of pure noise adds to its gain
  double lowest = -infinity, highest = infinity;  // in boosting, the bounds on its children's steps

  Index size() const { return end - begin; }
  // Whether its children may predict these, under a constraint as in Arrangement.
  bool permits(double first, double second, int direction) const {
    return std::min(first, second) >= lowest && std::max(first, second) <= highest &&
           (second - first) * direction >= 0;
  }
};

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
  Scanner(const Targets& targets, Index slots) : targets_(targets), weights_(targets.weights ? slots : 0) {}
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
  virtual bool is_entropy() const { return false; }

 protected:
  virtual void summarise_targets(Node& node, const std::int32_t* rows, double* value, Scratch& scratch) = 0;
  double target(Index row, Index output) const { return targets_.values[row * targets_.outputs + output]; }

  Targets targets_;
  RowVector<double> weights_;  // by slot

 private:
  void summarise_difficulty(const Node& node, const std::int32_t* rows, const double* value);

  RowVector<double> difficulties_;  // by slot, times the weight
};

std::unique_ptr<Scanner> make_gini(const Targets& targets, Index slots);
std::unique_ptr<Scanner> make_entropy(const Targets& targets, Index slots);
std::unique_ptr<Scanner> make_squared_error(const Targets& targets, Index slots);
std::unique_ptr<Scanner> make_standard_deviation(const Targets& targets, Index slots);
std::unique_ptr<Scanner> make_poisson(const Targets& targets, Index slots);
std::unique_ptr<Scanner> make_absolute_error(const Targets& targets, Index slots);
std::unique_ptr<Scanner> make_scanner(std::string_view name, const Targets& targets, Index slots);

}  // namespace splitwood
