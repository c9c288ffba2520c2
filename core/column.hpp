// A view of one column of the caller's table, in its own precision and layout.
#pragma once

#include "common.hpp"

namespace splitwood {

// Dates are seconds since 1970. Levels are codes from 0, and negative when unknown to the model.
enum class Kind : std::uint8_t { number, date, ordered, category };

inline bool has_levels(Kind kind) { return kind == Kind::ordered || kind == Kind::category; }

struct Column {
  const void* data = nullptr;
  Index stride = 0;  // in values
  bool single_precision = false;
  Kind kind = Kind::number;

  // NaN for a gap.
  double operator[](Index row) const {
    return single_precision ? static_cast<const float*>(data)[row * stride]
                            : static_cast<const double*>(data)[row * stride];
  }
};

}  // namespace splitwood
