// A view of the caller's targets and weights.
#pragma once

#include "common/common.hpp"

namespace splitwood {

struct Targets {
  const double* values = nullptr;   // rows x outputs; classes are codes from 0
  const double* weights = nullptr;  // null when every row weighs 1
  Index outputs = 1;
  Index classes = 0;  // the most of any output; 0 for regression

  Index width() const { return outputs * std::max<Index>(classes, 1); }
  const double* of_row(Index row) const { return values + row * outputs; }
  double weight(Index row) const { return weights ? weights[row] : 1; }
  double squared_length(const double* value) const {
    return std::inner_product(value, value + width(), value, 0.0);
  }

  // Returns the squared error of a node's value for a row's target, or for classes the Brier score.
  // `value_squared` is the value's squared_length, which spares a pass over the classes.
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

}  // namespace splitwood
