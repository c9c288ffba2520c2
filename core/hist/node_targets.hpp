// Summarises a node's targets, and lays them out so that any column's histogram can be built quickly.
#pragma once

#include "common/exact_sum.hpp"
#include "data/targets.hpp"
#include "hist/split_search.hpp"

namespace splitwood {

// A row's weight and first target, which move with it from slot to slot.
struct Sample {
  double weight, target;
};

// What a row adds to a bin when there is one sum.
struct alignas(16) RowStats {
  double weight, sum;
};

// A node's summary over all workers.
struct Moments {
  Index rows = 0;
  double weight = 0, squared_weights = 0, loss = 0;
  double spread = 0;  // the weighted sum of its rows' squared distances from its value
};

class NodeTargets {
 public:
  // One sum; a sum for each of the classes that the node holds; or one for each output.
  enum class Shape { single, labels, outputs };

  NodeTargets(const Targets& targets, const Criterion& criterion, bool measures_errors)
      : targets_(targets), criterion_(criterion), measures_errors_(measures_errors) {}

  // Fills in `sums.node` and the node's `value`. The arrays start at the node's first slot.
  void summarise(const std::int32_t* rows, const Sample* samples, double* value);
  // Follows `summarise`, for a node that has a loss. Given `moments` instead, it makes histograms exact.
  void lay_out(const std::int32_t* rows, const Sample* samples, const double* value, const Moments* moments);

  Shape shape() const { return shape_; }
  Index width() const { return std::ssize(sums.total) - 3; }
  const RowStats* row_stats() const { return row_stats_.data(); }

  // Adds the row at this place in the node to a bin that has all the stats.
  template <Shape shape>
  void add(Index place, double* stats, Index sum_count) const {
    const Index outputs = targets_.outputs;
    const RowStats own = row_stats_[place];
    stats[0] += own.weight;
    if constexpr (shape == Shape::single) stats[1] += own.sum;
    for (Index output = 0; shape != Shape::single && output < outputs; ++output) {
      if constexpr (shape == Shape::labels) stats[1 + labels_[place * outputs + output]] += own.weight;
      if constexpr (shape == Shape::outputs) stats[1 + output] += by_output_[place * outputs + output];
    }
    stats[sum_count + 1] += 1;
    if (measures_errors_) stats[sum_count + 2] += relative_errors_[place];
  }

  NodeSums sums;

 private:
  double target(const std::int32_t* rows, const Sample* samples, Index place, Index output) const {
    return output == 0 ? samples[place].target : targets_.values[rows[place] * targets_.outputs + output];
  }
  double summarise_classes(const std::int32_t* rows, const Sample* samples, double* shares);
  double summarise_numbers(const std::int32_t* rows, const Sample* samples, double* means);
  template <class Read>
  void lay_out_single(const Sample* samples, Read centred);
  void lay_out_classes(const std::int32_t* rows, const Sample* samples, const double* shares);
  void lay_out_numbers(const std::int32_t* rows, const Sample* samples, const double* means);
  void measure_errors(const std::int32_t* rows, const Sample* samples, const double* value,
                      const Moments* moments);

  Targets targets_;
  Criterion criterion_;
  bool measures_errors_;
  Quantizer quantize_;
  Shape shape_ = Shape::single;
  // By place in the node.
  RowVector<RowStats> row_stats_;
  RowVector<std::int32_t> labels_;
  RowVector<double> by_output_, relative_errors_;
  std::vector<std::int32_t> label_of_class_;
};

}  // namespace splitwood
