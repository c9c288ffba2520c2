// A view of one column of the caller's table, in its own precision and layout.
#pragma once

#include "common/common.hpp"

namespace splitwood {

// Dates are seconds since 1970. Categories are codes from 0, and negative when unseen in training.
enum class Kind : std::uint8_t { number, date, ordered, category };

inline bool has_categories(Kind kind) { return kind == Kind::ordered || kind == Kind::category; }

struct Column {
  const void* data = nullptr;
  Index stride = 0;  // in values
  bool single_precision = false;
  Kind kind = Kind::number;
  // A sparse column stores only these rows, ascending. The others are 0.
  bool sparse = false;
  std::span<const std::int32_t> stored_rows = {};

  double stored(Index place) const {
    return single_precision ? static_cast<const float*>(data)[place * stride]
                            : static_cast<const double*>(data)[place * stride];
  }

  // Returns NaN for a missing value.
  double operator[](Index row) const {
    if (!sparse) [[likely]]
      return stored(row);
    const Index place = first_stored_from(row);
    return place < std::ssize(stored_rows) && stored_rows[place] == row ? stored(place) : 0;
  }

  void read(Index begin, Index count, double* values) const {
    if (!sparse) {
      for (Index i = 0; i < count; ++i) values[i] = stored(begin + i);
      return;
    }
    std::fill_n(values, count, 0.0);
    for (Index place = first_stored_from(begin); place < std::ssize(stored_rows); ++place) {
      if (stored_rows[place] >= begin + count) break;
      values[stored_rows[place] - begin] = stored(place);
    }
  }

 private:
  Index first_stored_from(Index row) const {
    return std::ranges::lower_bound(stored_rows, row) - stored_rows.begin();
  }
};

}  // namespace splitwood
