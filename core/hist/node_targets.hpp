// Summarises a node's targets, and lays them out so that any column can be tallied quickly.
#pragma once

#include "common/exact_sum.hpp"
#include "data/targets.hpp"
#include "hist/split_search.hpp"

namespace splitwood {

// A row's weight and first target, which move with it from slot to slot.
struct Sample {
  double weight, target;
};

// What a row adds to a cell when there is one sum.
struct alignas(16) Amount {
  double weight, sum;
};

// A node's summary over all peers.
struct Moments {
  Index rows = 0;
  double weight = 0, squared_weights = 0, loss = 0;
  double spread = 0;  // the weighted sum of its rows' squared distances from its value
};

class NodeTargets {
 public:
  // One sum; a sum for each of the classes that the node holds; or one for each output.
  enum class Shape { single, labels, outputs };

  NodeTargets(const Targets& targets, const Criterion& criterion, bool measures_difficulty)
      : targets_(targets), criterion_(criterion), measures_difficulty_(measures_difficulty) {}

  // Fills in `sums.node` and the node's `value`. The arrays start at the node's first slot.
  void summarise(const std::int32_t* rows, const Sample* samples, double* value);
  // After that, and only if the node has a loss. With `moments` in place of that, tallies are exact.
  void lay_out(const std::int32_t* rows, const Sample* samples, const double* value, const Moments* moments);

  Shape shape() const { return shape_; }
  Index width() const { return std::ssize(sums.total) - 3; }
  const Amount* amounts() const { return amounts_.data(); }

  // Adds the row at this place in the node to a cell that isn't lean.
  template <Shape shape>
  void add(Index place, double* cell, Index cell_width) const {
    const Index outputs = targets_.outputs;
    const Amount amount = amounts_[place];
    cell[0] += amount.weight;
    if constexpr (shape == Shape::single) cell[1] += amount.sum;
    for (Index output = 0; shape != Shape::single && output < outputs; ++output) {
      if constexpr (shape == Shape::labels) cell[1 + labels_[place * outputs + output]] += amount.weight;
      if constexpr (shape == Shape::outputs) cell[1 + output] += by_output_[place * outputs + output];
    }
    cell[cell_width + 1] += 1;
    if (measures_difficulty_) cell[cell_width + 2] += difficulties_[place];
  }

  NodeSums sums;

 private:
  double target(const std::int32_t* rows, const Sample* samples, Index place, Index output) const {
    return output == 0 ? samples[place].target : targets_.values[rows[place] * targets_.outputs + output];
  }
  double summarise_classes(const std::int32_t* rows, const Sample* samples, double* shares);
  double summarise_numbers(const std::int32_t* rows, const Sample* samples, double* means);
  template <class Read>
  void lay_out_single(const Sample* samples, Read amount_of);
  void lay_out_classes(const std::int32_t* rows, const Sample* samples, const double* shares);
  void lay_out_numbers(const std::int32_t* rows, const Sample* samples, const double* means);
  void measure_difficulty(const std::int32_t* rows, const Sample* samples, const double* value,
                          const Moments* moments);

  Targets targets_;
  Criterion criterion_;
  bool measures_difficulty_;
  Grid grid_;
  Shape shape_ = Shape::single;
  // By place in the node.
  RowVector<Amount> amounts_;
  RowVector<std::int32_t> labels_;
  RowVector<double> by_output_, difficulties_;
  std::vector<std::int32_t> label_of_class_;
};

}  // namespace splitwood
